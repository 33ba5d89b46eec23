import { type Actor, createActor, toPromise } from "xstate";
import { type Halt, type StepEvent, stepMachine } from "../../machines/flow-step.ts";
import { AcpbusError, type Failure, failureOf, runtimeError } from "../../model/errors.ts";
import { type Ending, jsonOf, type RunEnding, type Stored, storedJson } from "../../model/flow/events.ts";
import { type Graph, type Node, nodeIdOf, nodeTypeOf } from "../../model/flow/graph.ts";
import { handlesFailure, nextNode } from "../../model/flow/route.ts";
import type { Scope } from "../../model/flow/run.ts";
import { isObject } from "../../model/wire.ts";
import { ignoreRejection } from "../batcher.ts";
import { ATTEMPTS, call, endingOfError, type Leg, type Step } from "./attempts.ts";
import { isCutOff } from "./lanes.ts";

const MAP_CONCURRENCY = 4;
const MAX_ITEMS = 100_000;
/** A loop with no way out would otherwise fill the store. */
const MAX_STEPS = 1_000_000;

/** How the walk of a graph ended. Nothing means that it was stopped between two records. */
type Walked = (RunEnding & { output?: Stored }) | undefined;

/** Passes a stop on to the steps under it, and keeps further ones from starting. */
export class Crew {
  told?: StepEvent["type"];
  private readonly members = new Set<(event: StepEvent) => void>();

  tell(event: StepEvent): void {
    if (this.told !== "cancel") this.told = event.type;
    for (const member of this.members) member(event);
  }

  async with<T>(member: (event: StepEvent) => void, work: Promise<T>): Promise<T> {
    this.members.add(member);
    return work.finally(() => this.members.delete(member));
  }
}

/** Takes a graph from wherever the log says that it stands to its end. A step that has finished is never run again. */
export async function walk(leg: Leg, graph: Graph, scope: Scope, crew: Crew): Promise<Walked> {
  for (let hasRun = false; !crew.told; hasRun = true) {
    const { last, open } = scope;
    const name = open?.name ?? last?.name ?? graph.startAt;
    const node = Object.hasOwn(graph.nodes, name) ? graph.nodes[name] : undefined;
    if (!node)
      return failed(
        runtimeError("FLOW_CHANGED", `The run stands at step ${name}, which the flow no longer has.`, "Put it back.")
          .failure,
      );
    let next = { name, visit: open?.visit ?? last?.visit ?? 1 };
    if (!open && last) {
      const { outcome, nodeId } = last.result;
      if (outcome === "ok" && node.kind === "checkpoint" && !last.isAnswered) {
        const { summary = node.summary ?? nodeId } = isObject(last.result.output) ? last.result.output : {};
        return { status: "waiting", waitingOn: { scope: scope.key, nodeId, summary: String(summary) } };
      }
      const isSpent = hasRun || isSettled(leg, node, scope);
      if (outcome === "ok" || (isSpent && outcome !== "interrupted" && handlesFailure(graph, name))) {
        try {
          const following = await nextNode(graph, name, last.result, (address) => holds(leg, scope, address, crew));
          if (following === undefined) return { status: "completed", output: last.output };
          next = { name: following, visit: last.visit + 1 };
        } catch (error) {
          return crew.told ? undefined : failed(failureOf(error), isCutOff(error) ? "interrupted" : "failed");
        }
      } else if (isSpent) return failed(last.error!, outcome);
    }
    if (leg.run.state.steps.length >= MAX_STEPS)
      return failed(
        runtimeError("FLOW_TOO_LONG", `The run has reached the limit of ${MAX_STEPS} steps.`, "Check its loops.")
          .failure,
      );
    if (crew.told) break;
    const { held, ending } = await runStep(leg, graph.nodes[next.name]!, scope, next, crew);
    if (!ending) return held;
  }
  return undefined;
}

const failed = (error: Failure, status: RunEnding["status"] = "failed"): RunEnding => ({ status, error });

/** Whether a step that went wrong has had all its attempts. A resume gives it new ones. */
function isSettled({ run }: Leg, node: Node, scope: Scope): boolean {
  const { visit, result } = scope.last!;
  const failures = run.failuresAt(scope, visit);
  return failures >= (node.retry?.attempts ?? 1) && result.outcome !== "cancelled";
}

async function holds({ code, stepMs }: Leg, scope: Scope, address: string, crew: Crew): Promise<boolean> {
  const stop = new AbortController();
  const timer = stepMs ? setTimeout(() => stop.abort(), stepMs) : undefined;
  const ask = () =>
    code.call({ address, name: "when", scope: scope.key, first: scope.last!.output ?? {} }, { signal: stop.signal });
  const asking = ask().catch((error) => (stop.signal.aborted || !isCutOff(error) ? Promise.reject(error) : ask()));
  return (
    jsonOf(
      await crew.with(({ type }) => type === "pause" || stop.abort(), asking).finally(() => clearTimeout(timer)),
    ) === true
  );
}

/** With no `ending` the step is still open: it was left, or is `held` by a branch that waits or was interrupted. */
async function runStep(
  leg: Leg,
  node: Node,
  scope: Scope,
  { name, visit }: { name: string; visit: number },
  crew: Crew,
) {
  const [nodeId, nodeType] = [nodeIdOf(scope.prefix, name), nodeTypeOf(node)];
  const timeoutMs = node.timeoutMs ?? (node.branches ? undefined : leg.stepMs);
  let halt: (reason: Halt) => void = () => {};
  let branches: Crew | undefined;
  let held: RunEnding | undefined;

  async function attempt(): Promise<Ending | undefined> {
    const statusDetail = node.statusDetail ?? `Running ${nodeType} node ${nodeId}`;
    if (!scope.open)
      leg.append({
        type: "step.started",
        attemptId: leg.run.nextAttemptId(nodeId),
        nodeId,
        nodeType,
        scope: scope.key,
        name,
        visit,
        timeoutMs,
        statusDetail,
      });
    const [stop, inner] = [new AbortController(), (branches = new Crew())];
    let leave: (reason: unknown) => void;
    const left = new Promise<never>((_, reject) => (leave = reject));
    left.catch(ignoreRejection);
    halt = (reason) => {
      inner.tell({ type: reason === "leave" ? "leave" : "cancel" });
      if (reason === "leave") leave(new Error("left"));
      stop.abort();
    };
    const step: Step = {
      leg,
      node,
      scope,
      attempt: scope.open!,
      signal: stop.signal,
      left,
      isLeft: () => inner.told === "leave",
      notes: {},
    };
    try {
      if (node.kind !== "parallel" && node.kind !== "map")
        return { outcome: "ok", output: await ATTEMPTS[node.kind](step), ...step.notes };
      const gathered = await fanOut(step, inner);
      if (gathered?.status === "completed") return { outcome: "ok", output: gathered.output };
      if (gathered && gathered.status !== "waiting" && gathered.status !== "interrupted")
        throw new AcpbusError(gathered.error!);
      held = gathered;
      return undefined;
    } catch (error) {
      return { ...endingOfError(error, step), ...step.notes };
    }
  }

  const port = {
    attempt,
    halt: (reason: Halt) => halt(reason),
    record: (ending: Ending) => leg.append({ type: "step.ended", attemptId: scope.open!.attemptId, nodeId, ending }),
  };
  const actor: Actor<typeof stepMachine> = createActor(stepMachine, {
    input: { port, timeoutMs, retry: node.retry, failures: leg.run.failuresAt(scope, visit) },
  });
  const tell = ({ type }: StepEvent) => {
    // A turn goes on without us, and while the supervisor drains it might never start.
    actor.send({ type: type === "pause" && node.kind === "agent" ? "leave" : type });
    if (type === "pause") branches?.tell({ type });
  };
  const { ending } = await crew.with(tell, toPromise(actor.start()));
  return { ending, held };
}

async function fanOut(step: Step, crew: Crew): Promise<Walked> {
  const { leg, node, scope, attempt } = step;
  if (scope.spread?.visit !== attempt.visit) {
    const named = node.kind === "parallel";
    const items = named ? storedJson(Object.keys(node.branches!)) : await call(step, "over");
    const list = jsonOf(items);
    if (!Array.isArray(list) || list.length > MAX_ITEMS)
      throw runtimeError(
        "FLOW_INVALID",
        `\`over\` of step ${attempt.nodeId} must give a list of at most ${MAX_ITEMS} items.`,
      );
    leg.append({ type: "step.spread", attemptId: attempt.attemptId, items, named });
  }
  const { branches } = scope.spread!;
  const walks: Walked[] = [];
  let firstFailure: RunEnding | undefined;
  const queue = branches.entries();
  const work = async () => {
    for (const [index, branch] of queue) {
      if (crew.told) return;
      const graph = node.branches![branch.branch!];
      if (!graph)
        throw runtimeError(
          "FLOW_CHANGED",
          `The run has a branch ${branch.prefix}, which the flow no longer has.`,
          "Put it back.",
        );
      const walked = (walks[index] = await walk(leg, graph, branch, crew));
      leg.retireAgentsOf(branch);
      if (node.onFailure === "collect" || !walked?.error || walked.status === "interrupted" || crew.told) continue;
      firstFailure = { ...walked, error: { ...walked.error, message: `${branch.prefix}: ${walked.error.message}` } };
      crew.tell({ type: "cancel" });
    }
  };
  const width = Math.min(branches.length, node.concurrency ?? (node.kind === "map" ? MAP_CONCURRENCY : Infinity));
  for (const outcome of await Promise.allSettled(Array.from({ length: width }, work)))
    if (outcome.status === "rejected") throw outcome.reason;
  if (firstFailure) return firstFailure;
  const ends = Array.from(branches, (_, index) => walks[index]);
  if (crew.told || ends.includes(undefined)) return undefined;
  const holding = ends.find((end) => end!.status === "interrupted") ?? ends.find((end) => end!.status === "waiting");
  if (holding) return holding;
  const outputs = ends.map((end) => {
    const output = end!.output && jsonOf(end!.output);
    if (node.onFailure !== "collect") return output;
    return end!.error ? { outcome: end!.status, error: end!.error.message } : { outcome: "ok", output };
  });
  return {
    status: "completed",
    output: storedJson(
      node.kind === "map" ? outputs : Object.fromEntries(branches.map(({ branch }, index) => [branch, outputs[index]])),
    ),
  };
}
