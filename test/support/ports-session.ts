// One session's inbox, log and agents in memory, behind the ports of the owner, session and adapter machines.
import { workEntry } from "../../model/commands.ts";
import { endEvent, isEnd } from "../../model/events.ts";
import { foldRecord, initialState } from "../../model/session.ts";
import { Calls, fakeAgent, settle, source } from "./ports.ts";

export const STARTUP_MS = 60_000;
export const TTL_MS = 300_000;
export const ANSWERED = { status: "completed", stopReason: "end_turn" };

export const reply = (changes = {}) => ({
  outcome: ANSWERED,
  settleMs: 0,
  retryable: false,
  taintsAgent: false,
  ...changes,
});

/** `difference` is how the job's caller differs from the one that started the agent. */
export const job = (requestId, { kind = "prompt", difference = "none", ...options } = {}) => ({
  requestId,
  kind,
  difference,
  options: { ttlMs: TTL_MS, ...options },
});

export class FakeSession {
  readonly calls = new Calls();
  readonly agents = [];
  readonly log = [];
  readonly signals = source();
  /** Each prompt that reached an agent, and whether its commit had been confirmed by then. */
  readonly prompts = [];
  inbox = [];
  state = initialState({ id: "session", home: "home", agent: "agent", cwd: "/", createdAt: 0 });
  canRestart = true;
  /** Whether a running turn takes the prompts that are offered to it. */
  takesSteering = true;
  hasSlot = true;
  /** Set while a job waits for a slot. */
  grantSlot;
  private readonly jobs = new Map();
  private readonly committed = new Set();
  private entries = source();
  private read = () => {};

  get agent() {
    return this.agents.at(-1);
  }

  get prompted() {
    return this.prompts.map(({ requestId }) => requestId);
  }

  get waiting() {
    return this.inbox.map(({ requestId }) => requestId);
  }

  endsOf(requestId) {
    return this.log.filter((event) => isEnd(event) && event.requestId === requestId).map(({ outcome }) => outcome);
  }

  /** Stores a request. An owner sees it when it next reads. */
  store(requestId, command = {}) {
    if (["cancel", "answer", "rename", "retire", "close"].includes(command.kind)) {
      this.inbox.push({ requestId, ...command });
    } else {
      this.jobs.set(requestId, job(requestId, command));
      this.inbox.push(workEntry(requestId, { kind: "prompt", ...command }, command.ageMs));
    }
  }

  async submit(requestId, command?) {
    this.store(requestId, command);
    this.read();
    await settle();
  }

  break(error = new Error("the log is broken")) {
    return this.entries.emit({ type: "broken", error });
  }

  append(event) {
    const seq = this.log.push(event);
    this.state = foldRecord(this.state, { seq, firstSeq: seq, at: 0, bytes: 0, events: [event] });
  }

  newOwnerLife() {
    const { calls } = this;
    const entries = (this.entries = source());
    const delivered = new Set();
    const deliver = () => {
      const fresh = this.inbox.filter((entry) => !delivered.has(entry));
      for (const entry of fresh) delivered.add(entry);
      void entries.emit({ type: "entries", entries: fresh });
    };
    const port = {
      claim: calls.effect("claim", () => this.state),
      listen: (listener) => {
        const stop = entries.listen(listener);
        this.read = calls.effect("read", deliver);
        this.read();
        return stop;
      },
      wake: () => this.read(),
      load: calls.effect("load", ({ requestId }) => this.jobs.get(requestId)),
      startTurn: (requestId) => this.append({ type: "turn.started", requestId }),
      joinedTo: (requestId) => (this.state.openTurn?.requestId === requestId && this.state.openTurn.steered) || [],
      end: (request, outcome) => {
        const joined = port.joinedTo(request.requestId);
        for (const requestId of joined) this.append(endEvent({ kind: "prompt", requestId }, outcome));
        this.append(endEvent(request, outcome));
        this.inbox = this.inbox.filter(({ requestId }) => ![request.requestId, ...joined].includes(requestId));
        return calls.effect("end")();
      },
      steer: ({ requestId, kind }) => {
        calls.note("steer", requestId);
        if (this.takesSteering && kind === "prompt")
          this.append({ type: "turn.steering", requestId, into: this.state.openTurn.requestId });
      },
      rename: (name) => this.append({ type: "session.renamed", name }),
      answer: ({ questionId }) => questionId === "open question",
      close: () => {
        this.append({ type: "session.closed" });
        return calls.effect("close")();
      },
      suspend: () => calls.note("suspend"),
      resume: () => calls.note("resume"),
      release: calls.effect("release"),
    };
    return {
      input: { port, session: this.sessionPort() },
      release: calls.effect("dispose", () => void (this.agent && (this.agent.released = true))),
    };
  }

  sessionPort() {
    const { calls } = this;
    let current;
    return {
      awaitSlot: (_, listener) => {
        const grant = () => listener({ type: "slot.granted" });
        if (this.hasSlot) grant();
        else this.grantSlot = grant;
      },
      releaseSlot: () => calls.note("releaseSlot"),
      rest: (after) => calls.note("rest", after),
      launch: (next) => {
        current = next;
        calls.note("launch");
        const agent = fakeAgent(calls);
        agent.startedBeside = this.agents.filter(({ released }) => !released).length;
        this.agents.push(agent);
        return {
          input: { port: agent.port, conversation: this.state.conversation, startupMs: STARTUP_MS, exitGraceMs: 500 },
          release: calls.effect("releaseAgent", () => void (agent.released = true)),
        };
      },
      compare: ({ difference }) => ({ difference, canRestart: this.canRestart }),
      begin: (next) => void (current = next),
      configure: calls.effect("configure"),
      call: calls.effect("call", () => ["a session"]),
      commitPrompt: () => {
        const { requestId } = current;
        this.append({ type: "turn.prompted", requestId });
        return calls.effect("commit", () => void this.committed.add(requestId))();
      },
      prompt: () => {
        this.prompts.push({ requestId: current.requestId, committed: this.committed.has(current.requestId) });
        return calls.effect("prompt", () => reply())();
      },
      cancel: () => calls.note("cancel"),
      conclude: (outcome) => outcome,
      onSignal: this.signals.listen,
    };
  }
}
