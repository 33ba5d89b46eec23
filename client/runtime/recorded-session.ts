import { LOCAL_HOME, type LocalHost, type LocalSession } from "../../actors/local-host.ts";
import { agentOfRecord, importSteps, specOf, tokensOfRecord } from "../../model/acpx/import.ts";
import { parseRecord } from "../../model/acpx/parse.ts";
import { camelCased, diskRecord, snakeCased } from "../../model/acpx/record.ts";
import type { Work } from "../../model/commands.ts";
import { foldRecord, initialState, type SessionState } from "../../model/session.ts";
import { Transcript } from "../../model/transcript.ts";
import type { TokenUsage } from "../../model/usage.ts";
import { randomId } from "../../transport/system/random.ts";
import { newRequestId, perform } from "../request.ts";
import type { RuntimeSession } from "./session.ts";
import type { AcpPermissionHandler, AcpSessionRecord, AcpSessionStore } from "./types.ts";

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
  onPermissionRequest?: AcpPermissionHandler;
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
  return { ...records.reduce(foldRecord, initialState(spec)), lastTurn: undefined };
}

/** A session in this process, mirrored to the caller's store after each request. */
export class RecordedSession implements RuntimeSession {
  readonly channel: LocalSession;
  readonly work: RuntimeSession["work"];
  readonly onPermissionRequest?: AcpPermissionHandler;
  private readonly options: RecordedSessionOptions;
  private readonly transcript = new Transcript();
  private saving: Promise<unknown> = Promise.resolve();
  private discarded = false;

  constructor(options: RecordedSessionOptions) {
    this.options = options;
    this.work = options.work;
    this.onPermissionRequest = options.onPermissionRequest;
    this.channel = options.host.open(options.state);
    this.channel.onRecord = (record) => this.transcript.add(record);
  }

  async state(): Promise<SessionState> {
    return this.channel.state;
  }

  async usageByRequest(): Promise<Record<string, TokenUsage>> {
    const earlier = Object.entries(this.options.earlier?.request_token_usage ?? {}).map(([id, counts]) => [
      id,
      tokensOfRecord(counts),
    ]);
    return { ...Object.fromEntries(earlier), ...this.transcript.usageByRequest() };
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
      lastRequestId: now.last_request_id ?? earlier?.lastRequestId,
      lastPromptAt: now.last_prompt_at ?? earlier?.lastPromptAt,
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
