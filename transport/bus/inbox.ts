import { type Command, type Control, isWork, type Work } from "../../model/commands.ts";
import { API_ERRORS, type Bus, isApiError } from "./bus.ts";
import { decode, encode, MAX_PAYLOAD_BYTES } from "./codec.ts";
import { nextMessage, scan, type StoredMessage } from "./scan.ts";
import { seal, unseal } from "./seal.ts";
import { lastToken, STREAMS, subjects } from "./subjects.ts";

/** A command as it is stored. Work too large for a message has no `command`: that is in the object store. */
export interface Envelope {
  requestId: string;
  kind: Command["kind"];
  at: number;
  timeoutMs?: number;
  command?: Control | SealedWork;
}

type SealedWork<Kind = Work> = Kind extends Work ? Omit<Kind, "caller"> & { sealed: Uint8Array } : never;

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

  constructor(bus: Bus, session: { home: string; id: string }, sealKey: string) {
    this.bus = bus;
    this.subject = subjects.inbox(session.home, session.id);
    this.sealKey = sealKey;
  }

  pack(requestId: string, command: Command): PackedCommand {
    const envelope: Envelope = { requestId, kind: command.kind, at: Date.now() };
    if (!isWork(command)) return { envelope, whole: encode({ ...envelope, command }) };
    const { caller, ...open } = command;
    envelope.timeoutMs = command.options.timeoutMs;
    return {
      envelope,
      whole: encode({ ...envelope, command: { ...open, sealed: seal(caller, this.sealKey, requestId) } }),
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
    const message = fits ? whole : encode(envelope);
    let expect = lastSeq === undefined ? undefined : { lastSubjectSequence: lastSeq };
    try {
      await this.bus.retry(({ js }) => {
        const attempt = js.publish(this.subject, message, { expect });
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
    for await (const page of scan(this.bus, STREAMS.inbox, this.subject, after)) yield page.map(toEntry);
  }

  async next(after = 0): Promise<InboxEntry | undefined> {
    const message = await nextMessage(this.bus, STREAMS.inbox, this.subject, after);
    return message && toEntry(message);
  }

  async lastSeq(): Promise<number> {
    const query = { last_by_subj: this.subject };
    return (await this.bus.retry(({ manager }) => manager.streams.getMessage(STREAMS.inbox, query)))?.seq ?? 0;
  }

  async size(): Promise<number> {
    return (await countEntries(this.bus, this.subject)).values().next().value ?? 0;
  }

  async openWork({ requestId, command }: InboxEntry): Promise<Work> {
    command ??= decode<Envelope>(await (await bodies()).getBody(this.bus, requestId)).command;
    const { sealed, ...open } = command as SealedWork;
    return { ...open, caller: unseal(sealed, this.sealKey, requestId) } as Work;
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

const toEntry = ({ seq, data }: StoredMessage): InboxEntry => ({ ...decode<Envelope>(data), seq });

/** The number of entries of each of a home's sessions that has any. */
export const inboxSizes = (bus: Bus, home: string): Promise<Map<string, number>> =>
  countEntries(bus, subjects.inbox(home, "*"));

async function countEntries(bus: Bus, filter: string): Promise<Map<string, number>> {
  const { state } = await bus.retry(({ manager }) => manager.streams.info(STREAMS.inbox, { subjects_filter: filter }));
  return new Map(Object.entries(state.subjects ?? {}).map(([subject, count]) => [lastToken(subject), count]));
}
