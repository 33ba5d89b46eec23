import { LOCAL_HOME, type LocalHost, type LocalSession } from "../../actors/local-host.ts";
import { agentOfRecord, importSteps, specOf, tokensOfRecord } from "../../model/acpx/import.ts";
import { parseRecord } from "../../model/acpx/parse.ts";
import { camelCased, diskRecord, snakeCased } from "../../model/acpx/record.ts";
import type { Work } from "../../model/commands.ts";
import { labelled } from "../../model/ids.ts";
import { foldRecord, initialState, type SessionState } from "../../model/session.ts";
import { Transcript } from "../../model/transcript.ts";
import type { TokenUsage } from "../../model/usage.ts";
import { randomId } from "../../transport/system/random.ts";
import { newRequestId, perform } from "../request.ts";
import type { RuntimeSession, SessionView } from "./session.ts";
import type { AcpSessionRecord, AcpSessionStore } from "./types.ts";

export interface RecordedSessionOptions {
  host: LocalHost;
  store: AcpSessionStore;
  recordId: string;
  state: SessionState;
  /** What the store held. It is kept as it is, and what happens here is added to it. */
  earlier?: AcpSessionRecord;
  /** Its agent is stopped after each turn. */
  oneShot: boolean;
  work: RuntimeSession["work"];
  permissionHandler: RuntimeSession["permissionHandler"];
}

/** The state that a stored record stands for. */
export function stateOfRecord(stored: AcpSessionRecord): SessionState {
  const record = parseRecord(snakeCased(stored));
  const source = { record, history: [] };
  const spec = specOf(source, {
    id: randomId(),
    home: LOCAL_HOME,
    agent: agentOfRecord(record),
    cwd: record.cwd,
    name: record.name ?? undefined,
  });
  const records = importSteps(source, spec, { closed: false }).map((step, index) => ({
    ...step,
    seq: index + 1,
    firstSeq: index + 1,
    bytes: 0,
  }));
  const state = records.reduce(foldRecord, initialState(spec));
  const lastTurn =
    typeof stored.lastRequestId === "string"
      ? {
          requestId: labelled("", stored.lastRequestId),
          firstSeq: 0,
          at: Date.parse(String(stored.lastPromptAt)) || state.lastUsedAt,
        }
      : undefined;
  return { ...state, lastTurn };
}

/** A session that is only in the store. Nothing of it is running. */
export function viewOfRecord(stored: AcpSessionRecord): SessionView {
  const state = stateOfRecord(stored);
  return {
    state: async () => ({ ...state, closedAt: stored.closed ? state.lastUsedAt : undefined }),
    usageByRequest: async () => usageOfRecord(stored),
    async cancelCurrent() {},
  };
}

function usageOfRecord(stored?: AcpSessionRecord): Record<string, TokenUsage> {
  return Object.fromEntries(
    Object.entries(stored?.request_token_usage ?? {}).map(([id, counts]) => [id, tokensOfRecord(counts) ?? {}]),
  );
}

/** A session in this process, mirrored to the caller's store after each request. */
export class RecordedSession implements RuntimeSession {
  readonly channel: LocalSession;
  readonly work: RuntimeSession["work"];
  readonly permissionHandler: RuntimeSession["permissionHandler"];
  private readonly options: RecordedSessionOptions;
  private readonly transcript = new Transcript();
  private saving: Promise<unknown> = Promise.resolve();
  private discarded = false;

  constructor(options: RecordedSessionOptions) {
    this.options = options;
    this.work = options.work;
    this.permissionHandler = options.permissionHandler;
    this.channel = options.host.open(options.state);
    this.channel.onRecord = (record) => this.transcript.add(record);
  }

  async state(): Promise<SessionState> {
    return this.channel.state;
  }

  async usageByRequest(): Promise<Record<string, TokenUsage>> {
    return { ...usageOfRecord(this.options.earlier), ...this.transcript.usageByRequest() };
  }

  async cancelCurrent(): Promise<void> {
    const target = this.channel.firstPrompt;
    if (target) await perform(this.channel, { kind: "cancel", target });
  }

  guard(requestId: string, check: () => void): void {
    this.channel.guards.set(requestId, check);
  }

  async afterRequest(kind: Work["kind"]): Promise<void> {
    if (kind === "prompt" && this.options.oneShot && !this.channel.firstPrompt)
      await this.channel.send(newRequestId(this.channel), { kind: "retire" });
    await this.save();
  }

  /** `discard`: the next `ensureSession` starts a new conversation. */
  async close({ discard = false, save = true } = {}): Promise<void> {
    this.discarded = discard;
    await perform(this.channel, { kind: "close" });
    this.options.host.forget(this.channel);
    if (save) await this.save();
  }

  /** One save at a time, each of the latest state. */
  save(): Promise<void> {
    const saved = this.saving.then(() => this.options.store.save(this.record()));
    this.saving = Promise.allSettled([saved]);
    return saved;
  }

  private record(): AcpSessionRecord {
    const { recordId, earlier } = this.options;
    const now = diskRecord(this.channel.state, this.transcript, true);
    return {
      ...earlier,
      ...camelCased(now),
      acpxRecordId: recordId,
      messages: [...(earlier?.messages ?? []), ...now.messages],
      request_token_usage: { ...(earlier?.request_token_usage as object), ...now.request_token_usage },
      acpx: {
        ...earlier?.acpx,
        ...now.acpx,
        session_options: { ...(earlier?.acpx?.session_options as object), ...now.acpx.session_options },
        reset_on_next_ensure: this.discarded || undefined,
      },
    } as unknown as AcpSessionRecord;
  }
}
