import { createHash } from "node:crypto";
import { headers } from "@nats-io/transport-node";
import { type Caller, type Command, type Control, isWork, labelOf, type Work } from "../../model/commands.ts";
import { runtimeError } from "../../model/errors.ts";
import type { FlowCommand } from "../../model/flow/commands.ts";
import { sessionKey, sessionOfKey, type SessionRef } from "../../model/homes.ts";
import { API_ERRORS, type Bus, isApiError } from "./bus.ts";
import { decode, encode, isOurs, MAX_PAYLOAD_BYTES } from "./codec.ts";
import { countSubjects, scan, type StoredMessage } from "./scan.ts";
import { seal, unseal } from "./seal.ts";
import { CONTROL_HEADER, STREAMS, subjects, tailOf } from "./subjects.ts";

/** A command as it is stored. Work too large for a message has no `command`: that is in the object store. */
export interface Envelope {
  requestId: string;
  kind: (Command | FlowCommand)["kind"];
  at: number;
  timeoutMs?: number;
  steer?: boolean;
  isDelegated?: boolean;
  /** How far its sender had seen the log. It cannot have ended at or before that. */
  seen?: number;
  /** Of the body in the object store, which more members can write to than to this inbox. */
  digest?: string;
  command?: Control | SealedWork | FlowCommand;
}

type SealedWork<Kind = Work> = Kind extends Work ? Omit<Kind, "caller"> & { sealed?: Uint8Array } : never;

export interface InboxEntry extends Envelope {
  seq: number;
}

export interface PackedCommand {
  envelope: Envelope;
  whole: Uint8Array;
}

const bodies = () => import("./bodies.ts");

/** One session's commands, in the order in which they were stored. An entry stays until its request has ended. */
export class Inbox {
  private readonly bus: Bus;
  private readonly subject: string;
  private readonly sealKey: string;

  constructor(bus: Bus, session: SessionRef, sealKey: string) {
    this.bus = bus;
    this.subject = subjects.inbox(session.home, session.id);
    this.sealKey = sealKey;
  }

  pack(
    requestId: string,
    command: Command | FlowCommand,
    { at = Date.now(), seen }: Partial<Envelope> = {},
  ): PackedCommand {
    const envelope: Envelope = { requestId, kind: command.kind, at, seen };
    if (!isWork(command)) return { envelope, whole: encode({ ...envelope, command }) };
    const { caller, ...open } = command;
    Object.assign(envelope, labelOf(command));
    return {
      envelope,
      whole: encode({ ...envelope, command: { ...open, sealed: caller && seal(caller, this.sealKey, requestId) } }),
    };
  }

  /**
   * With `lastSeq`, stores it only if that is still the last entry, and says whether it did.
   * A retry may store it twice, and the owner drops the repeat. `Nats-Msg-Id` would not do: a cluster can
   * acknowledge as a duplicate a message that it never stored.
   */
  async publish({ envelope, whole }: PackedCommand, lastSeq?: number): Promise<boolean> {
    const fits = whole.length <= MAX_PAYLOAD_BYTES;
    if (!fits) await (await bodies()).putBody(this.bus, envelope.requestId, whole);
    const message = fits ? whole : encode({ ...envelope, digest: digestOf(whole) });
    let expect = lastSeq === undefined ? undefined : { lastSubjectSequence: lastSeq };
    try {
      await this.bus.retry(({ js }) => {
        const attempt = js.publish(this.subject, message, { expect, headers: isWork(envelope) ? undefined : urgent() });
        // After an unanswered try the last entry may be ours, and a refusal would be a lie.
        expect = undefined;
        return attempt;
      });
      return true;
    } catch (error) {
      if (!isApiError(error, API_ERRORS.wrongLastSequence)) throw error;
      if (!fits) await this.removeBody(envelope.requestId);
      return false;
    }
  }

  async *read(after = 0): AsyncGenerator<InboxEntry[]> {
    for await (const page of scan(this.bus, STREAMS.inbox, this.subject, after)) {
      const entries = page.filter(({ data }) => isOurs(data)).map(toEntry);
      if (entries.length > 0) yield entries;
      for (const { seq, data } of page) if (!isOurs(data)) await this.remove(seq);
    }
  }

  async next(after = 0): Promise<InboxEntry | undefined> {
    for await (const [entry] of this.read(after)) return entry;
    return undefined;
  }

  async lastSeq(): Promise<number> {
    const query = { last_by_subj: this.subject };
    return (await this.bus.retry(({ manager }) => manager.streams.getMessage(STREAMS.inbox, query)))?.seq ?? 0;
  }

  async size(): Promise<number> {
    return (await countSubjects(this.bus, STREAMS.inbox, this.subject))[0]?.[1] ?? 0;
  }

  /** The entry's command, from the object store if it is there. */
  async open({ requestId, command, digest }: InboxEntry): Promise<Envelope["command"]> {
    if (command) return command;
    const body = await (await bodies()).getBody(this.bus, requestId);
    if (digest && digest !== digestOf(body))
      throw runtimeError("BODY_CHANGED", "The prompt's body was changed in the store.", "Send it again.");
    return decode<Envelope>(body).command;
  }

  async openWork(entry: InboxEntry): Promise<Work> {
    const { sealed, ...open } = (await this.open(entry)) as SealedWork;
    return { ...open, caller: sealed && unseal<Caller>(sealed, this.sealKey, entry.requestId) } as Work;
  }

  async remove(seq: number): Promise<void> {
    try {
      await this.bus.retry(({ manager }) => manager.streams.deleteMessage(STREAMS.inbox, seq, false));
    } catch (error) {
      // An earlier try deleted it. If it is still there, the next owner drops it as a repeat.
      if (!isApiError(error, API_ERRORS.messageNotDeleted)) throw error;
    }
  }

  async removeBody(requestId: string): Promise<void> {
    await (await bodies()).deleteBody(this.bus, requestId);
  }
}

export function urgent() {
  const marked = headers();
  marked.set(CONTROL_HEADER, "1");
  return marked;
}

const digestOf = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

const toEntry = ({ seq, data }: StoredMessage): InboxEntry => ({ ...decode<Envelope>(data), seq });

/** How many entries each session has that has any, by its key: of one home, or of all. */
export async function inboxSizes(bus: Bus, home?: string): Promise<Map<string, number>> {
  const counts = await countSubjects(bus, STREAMS.inbox, home ? subjects.inbox(home, "*") : subjects.inbox("*", ">"));
  return new Map(counts.map(([subject, count]) => [sessionKey(sessionOfKey(tailOf(subject))), count]));
}

export const busySessions = async (bus: Bus, home?: string): Promise<Set<string>> =>
  new Set((await inboxSizes(bus, home)).keys());
