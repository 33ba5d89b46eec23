import type { Life } from "../machines/keeper.ts";
import type { InboxEvent, OwnerInput, OwnerPort } from "../machines/queue-owner.ts";
import type { Entry, Job, WorkEntry } from "../model/commands.ts";
import { failureOf } from "../model/errors.ts";
import { endEvent, type LogEvent, type LogRecord, type Owner } from "../model/events.ts";
import { isOpen, type SessionSpec, type SessionState } from "../model/session.ts";
import { steeredOutcome } from "../model/steering.ts";
import { ignoreRejection } from "./batcher.ts";
import { Conversation } from "./conversation.ts";
import { Journal } from "./journal.ts";
import type { AgentHost } from "./services/scope.ts";

/** Where one session's inbox and log are: on the bus, or in this process. */
export interface SessionBackend {
  readonly lingerMs?: number;
  /** The state at the end of the log. Writing continues from there. Nothing if another host's owner is alive. */
  open(): Promise<SessionState | undefined>;
  write(events: LogEvent[]): Promise<LogRecord>;
  onCommit(before: SessionState, record: LogRecord, after: SessionState): void;
  /** Resolves once whatever is derived from the log is up to date. */
  flush(): Promise<void>;
  /** The first delivery holds all that is waiting, and is made even when that is nothing. */
  listen(deliver: (entries: Entry[]) => void, onError: (error: unknown) => void): () => void;
  wake(upTo?: number): void;
  load(entry: WorkEntry, spec: SessionSpec): Promise<Job>;
  remove(requestId: string): Promise<void>;
  dispose(): void;
}

const worktrees = () => import("../transport/system/worktree.ts");

/** Joins the queue owner's and the session's machines to a backend and to real agents, for one life of the owner. */
export function newOwnerLife(backend: SessionBackend, owner: Owner, host: AgentHost): Life<OwnerInput> {
  let journal: Journal;
  let cuts = 0;
  let report: ((event: InboxEvent) => void) | undefined;
  const onError = (error: unknown) => report?.({ type: "broken", error });
  const removals = new Set<Promise<unknown>>();
  /** Queued prompts that are being offered to the running turn. */
  const offered = new Set<string>();
  let offering: Promise<unknown> = Promise.resolve();
  const conversation = new Conversation(() => journal, host);

  const port: OwnerPort = {
    async claim() {
      const state = await backend.open();
      if (!state) return undefined;
      journal = new Journal({
        state,
        lingerMs: backend.lingerMs,
        write: (events) => backend.write(events),
        onCommit: (...args) => backend.onCommit(...args),
      });
      journal.broken.catch(onError);
      for (const requestId of state.openTurn?.steered ?? [])
        conversation.joined.set(requestId, state.openTurn!.requestId);
      if (state.seq === 0 && isOpen(state)) journal.append({ type: "session.created", spec: state.spec });
      try {
        await journal.commit({ type: "owner.claimed", owner });
      } catch (error) {
        // Two members of a pool claimed at once.
        if (failureOf(error).detailCode === "OWNER_FENCED") return undefined;
        throw error;
      }
      await backend.flush();
      conversation.delegations.resume();
      return journal.state;
    },
    listen(listener) {
      report = listener;
      return backend.listen((entries) => listener({ type: "entries", entries }), onError);
    },
    wake: (upTo) => backend.wake(upTo),
    async load(entry) {
      const job = await backend.load(entry, journal.state.spec);
      const { wantsWorktree, cwd, id } = journal.state.spec;
      if (!wantsWorktree || journal.state.spec.worktree) return job;
      const worktree = await (await worktrees()).addWorktree(cwd, host.home, id);
      await journal.commit({ type: "session.moved", worktree });
      return job;
    },
    startTurn(requestId, from) {
      const parent = from && { requestId: from.requestId, agent: from.agent };
      offered.delete(requestId);
      const { openTurn, lastTurn } = journal.state;
      // An earlier owner may have started it, and gone before prompting.
      if (openTurn?.requestId !== requestId)
        journal.append({ type: "turn.started", requestId, previous: lastTurn?.firstSeq, parent });
    },
    steer(entry) {
      offered.add(entry.requestId);
      const offer = async () => {
        const job = await backend.load(entry, journal.state.spec);
        if (offered.delete(entry.requestId) && job.kind === "prompt") conversation.steer(job);
      };
      // One that cannot be loaded fails when its own turn comes.
      offering = offering.then(offer).catch(ignoreRejection);
    },
    joinedTo: (requestId) => [...conversation.joined].flatMap(([id, into]) => (into === requestId ? id : [])),
    end(request, outcome) {
      const { requestId } = request;
      const joined = port.joinedTo(requestId);
      for (const id of joined)
        journal.append(endEvent({ kind: "prompt", requestId: id }, steeredOutcome(outcome, requestId)));
      const stored = journal.commit(endEvent(request, outcome));
      for (const id of [...joined, requestId]) {
        offered.delete(id);
        conversation.joined.delete(id);
        const removal = stored.then(() => backend.remove(id)).catch(onError);
        removals.add(removal);
        void removal.then(() => removals.delete(removal));
      }
      return stored;
    },
    answer: (command) => conversation.answer(command),
    rename: (name) => journal.append({ type: "session.renamed", name }),
    async close(options) {
      conversation.delegations.callOff();
      await journal.commit({ type: "session.closed" });
      const { spec } = journal.state;
      if (!spec.wantsWorktree) return undefined;
      const { isWorktreeOf, dismissWorktree } = await worktrees();
      return isWorktreeOf(spec, host.home) ? dismissWorktree(spec.worktree!, options) : undefined;
    },
    suspend() {
      cuts++;
      conversation.freeze("SIGSTOP").catch(onError);
    },
    resume() {
      const cut = cuts;
      // The host may have been cut off again by the time that the write is answered.
      journal
        .commit({ type: "owner.confirmed" })
        .then(() => (cut === cuts ? conversation.freeze("SIGCONT") : undefined))
        .catch(onError);
    },
    async release() {
      await journal.commit({ type: "owner.released" });
      await Promise.all(removals);
      await backend.flush();
    },
  };

  return {
    input: { port, session: conversation },
    async release() {
      backend.dispose();
      await conversation.dispose();
    },
  };
}
