import type { Failure } from "../errors.ts";
import { isoTime } from "../time.ts";
import { addTotals, NO_USAGE, type UsageTotals } from "../usage.ts";
import {
  type Ending,
  type FlowEvent,
  jsonOf,
  type Progress,
  type RunEnding,
  type RunSpec,
  type StepStart,
  type Stored,
  type Version,
} from "./events.ts";
import { EACH } from "./graph.ts";
import type { FlowNodeResult, FlowRunState, FlowSessionBinding } from "./state.ts";

type Of<Type> = Extract<Progress, { type: Type }>;

/** An attempt that has not ended. */
export interface Attempt extends StepStart {
  at: number;
  acting?: Of<"step.acting">;
  acted?: Of<"step.acted">;
  /** A decision may ask several times. The last may have no reply yet. */
  turns: (Of<"step.prompted"> & { reply?: Of<"step.replied"> })[];
}

/** One walk of a graph: the flow's own, or one branch's. */
export interface Scope {
  key: string;
  /** What the ids of its steps begin with. */
  prefix: string;
  parent?: Scope;
  /** Which of its fan-out's graphs it walks. */
  branch?: string;
  each?: { item: unknown; index: number };
  outputs: Record<string, unknown>;
  results: Record<string, FlowNodeResult>;
  /** The sessions that are its own by default, by `bundleId`. */
  sessions: Set<string>;
  open?: Attempt;
  last?: {
    name: string;
    visit: number;
    result: FlowNodeResult;
    output?: Stored;
    error?: Failure;
    isAnswered?: boolean;
  };
  /** The attempts of the last visit that have gone wrong, counted within one leg. */
  failures: { leg: number; visit: number; count: number };
  /** The branches of the fan-out at that visit. They last through its retries and resumes. */
  spread?: { visit: number; branches: Scope[] };
}

/** The fold of a run's log. It changes in place, so that a step costs the same however many came before. */
export class Run {
  state!: FlowRunState;
  spec?: RunSpec;
  version!: Version;
  /** The leg that is going, or went last, and how many there have been. */
  leg = { id: "", count: 0 };
  ending?: RunEnding;
  readonly pastLegs = new Set<string>();
  readonly scopes = new Map<string, Scope>();
  readonly open = new Map<string, Attempt>();
  /** Isolated sessions too, by `bundleId`. */
  readonly bindings = new Map<string, FlowSessionBinding>();
  private readonly attempts = new Map<string, number>();
  private readonly read: (value: Stored) => unknown;

  constructor(read: (value: Stored) => unknown = jsonOf) {
    this.read = read;
  }

  get root(): Scope {
    return this.scopes.get("")!;
  }

  nextAttemptId(nodeId: string): string {
    return `${nodeId}#${(this.attempts.get(nodeId) ?? 0) + 1}`;
  }

  failuresAt({ failures }: Scope, visit: number): number {
    return failures.leg === this.leg.count && failures.visit === visit ? failures.count : 0;
  }

  apply(event: FlowEvent): void {
    if (event.type === "flow.refused") this.pastLegs.add(event.leg);
    else if (event.type === "flow.started") this.start(event);
    else if (event.type === "flow.resumed") this.resume(event);
    else if (event.type === "flow.ended") this.end(event);
    else if (event.type === "step.started") this.begin(event);
    else if (event.type === "step.ended") this.finish(this.open.get(event.attemptId)!, event.ending, event.at);
    else if ("attemptId" in event) this.advance(this.open.get(event.attemptId)!, event);
    if (this.state && !["flow.claimed", "flow.refused"].includes(event.type)) this.state.updatedAt = isoTime(event.at);
  }

  private start({ spec, version, leg, at }: Extract<FlowEvent, { type: "flow.started" }>): void {
    const { runId, flowName, runTitle, flowPath, input } = (this.spec = spec);
    const { outputs, results } = this.addScope("", "");
    const [startedAt, updatedAt] = [isoTime(at), isoTime(at)];
    this.state = {
      runId,
      flowName,
      runTitle,
      flowPath,
      startedAt,
      updatedAt,
      status: "running",
      input: this.read(input),
      outputs,
      results,
      steps: [],
      sessionBindings: {},
    };
    [this.version, this.leg] = [version, { id: leg, count: 1 }];
  }

  private resume({ leg, version, answer, flags }: Extract<FlowEvent, { type: "flow.resumed" }>): void {
    const waiting = this.ending?.waitingOn && this.scopes.get(this.ending.waitingOn.scope)!;
    if (waiting) waiting.last!.isAnswered = true;
    if (waiting && answer) {
      const last = Object.assign(waiting.last!, { output: answer });
      waiting.outputs[last.name] = last.result.output = this.read(answer);
    }
    [this.version, this.leg, this.ending] = [version, { id: leg, count: this.leg.count + 1 }, undefined];
    this.spec = { ...this.spec!, flags };
    Object.assign(this.state, {
      status: "running",
      finishedAt: undefined,
      error: undefined,
      waitingOn: undefined,
      statusDetail: undefined,
    });
  }

  private end({ leg, status, error, waitingOn, at }: Extract<FlowEvent, { type: "flow.ended" }>): void {
    this.pastLegs.add(leg);
    // A run that is cancelled while it waits still waits there, should it be resumed.
    this.ending = { status, error, waitingOn: waitingOn ?? this.ending?.waitingOn };
    this.showCurrent();
    Object.assign(this.state, {
      status,
      statusDetail: waitingOn?.summary ?? error?.message,
      waitingOn: waitingOn?.nodeId,
      finishedAt: waitingOn ? undefined : isoTime(at),
      error: error?.message,
    });
  }

  private begin(start: StepStart & { at: number }): void {
    const scope = this.scopes.get(start.scope)!;
    const attempt = (scope.open = { ...start, turns: [] });
    // A fan-out that is tried again gives its failed branches new attempts.
    const branches = scope.spread?.visit === start.visit ? [...scope.spread.branches] : [];
    for (const branch of branches) {
      branch.failures.count = 0;
      for (const inner of branch.spread?.branches ?? []) branches.push(inner);
    }
    this.open.set(start.attemptId, attempt);
    this.attempts.set(start.nodeId, (this.attempts.get(start.nodeId) ?? 0) + 1);
    this.showCurrent(attempt);
  }

  private advance(attempt: Attempt, progress: Progress): void {
    if (progress.type === "step.acting") attempt.acting = progress;
    else if (progress.type === "step.acted") attempt.acted = progress;
    else if (progress.type === "step.spread") this.spread(attempt, progress);
    else if (progress.type === "step.replied") {
      attempt.turns.at(-1)!.reply = progress;
      this.state.usage = addTotals(this.state.usage ?? NO_USAGE, progress.usage);
    } else {
      const { binding, isolated } = progress;
      attempt.turns.push({ ...progress });
      this.bindings.set(binding.bundleId, binding);
      const scope = this.scopes.get(attempt.scope)!;
      if (binding.handle === scope.prefix) scope.sessions.add(binding.bundleId);
      if (!isolated) this.state.sessionBindings[binding.key] = binding;
    }
  }

  private spread({ scope: key, visit, nodeId }: Attempt, { items, named }: Of<"step.spread">): void {
    const parent = this.scopes.get(key)!;
    const branches = (this.read(items) as unknown[]).map((item, index) => {
      const scope = this.addScope(`${key}${visit}.${index}/`, `${nodeId}[${named ? item : index}]`);
      return Object.assign(scope, {
        parent,
        branch: named ? String(item) : EACH,
        each: named ? parent.each : { item, index },
      });
    });
    parent.spread = { visit, branches };
  }

  private finish(attempt: Attempt, { outcome, output: stored, error, worktree }: Ending, at: number): void {
    const { attemptId, nodeId, nodeType, name, visit, turns, acted } = attempt;
    const scope = this.scopes.get(attempt.scope)!;
    const known = { attemptId, nodeId, nodeType, outcome, startedAt: isoTime(attempt.at), finishedAt: isoTime(at) };
    const output = stored && this.read(stored);
    const rest = {
      ...(output !== undefined && { output }),
      ...(error && { error: error.message }),
      ...(worktree && { worktree }),
    };
    const result = (scope.results[name] = { ...known, durationMs: at - attempt.at, ...rest });
    if (outcome === "ok") scope.outputs[name] = output;
    scope.failures = { leg: this.leg.count, visit, count: outcome === "ok" ? 0 : this.failuresAt(scope, visit) + 1 };
    [scope.last, scope.open] = [{ name, visit, result, output: stored, error }, undefined];
    this.open.delete(attemptId);
    const session = turns[0]?.binding ?? null;
    this.state.steps.push({
      ...known,
      promptText: turns[0]?.prompt ?? null,
      rawText: turns.at(-1)?.reply?.text.trim() ?? acted?.result.combinedOutput ?? null,
      ...rest,
      session,
      agent: session && {
        agentName: session.agentName,
        agentCommand: session.agentCommand,
        agentArgv: session.agentArgv,
        cwd: session.cwd,
      },
      usage: turns.reduce<UsageTotals | undefined>(
        (sum, { reply }) => (reply ? addTotals(sum ?? NO_USAGE, reply.usage) : sum),
        undefined,
      ),
    });
    this.showCurrent(this.root.open);
  }

  private addScope(key: string, prefix: string): Scope {
    const scope = {
      key,
      prefix,
      outputs: {},
      results: {},
      sessions: new Set<string>(),
      failures: { leg: 0, visit: 0, count: 0 },
    };
    this.scopes.set(key, scope);
    return scope;
  }

  private showCurrent(attempt?: Attempt): void {
    const since = isoTime(attempt?.at);
    Object.assign(this.state, {
      currentNode: attempt?.nodeId,
      currentAttemptId: attempt?.attemptId,
      currentNodeType: attempt?.nodeType,
      currentNodeStartedAt: since,
      lastHeartbeatAt: since,
      statusDetail: attempt?.statusDetail,
    });
  }
}
