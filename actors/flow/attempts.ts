// One attempt at each kind of single step. Each takes up where the log says that it had come to.
import { resolve } from "node:path";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import { AcpbusError, failureOf, runtimeError } from "../../model/errors.ts";
import { askAgain } from "../../model/flow/decision.ts";
import {
  type Ending,
  type FlowChange,
  jsonOf,
  type Progress,
  type Stored,
  storedJson,
} from "../../model/flow/events.ts";
import type { CallbackName, Node } from "../../model/flow/graph.ts";
import type { Attempt, Run, Scope } from "../../model/flow/run.ts";
import type { FlowSessionBinding } from "../../model/flow/state.ts";
import type { RunShell } from "../../model/flow/types.ts";
import { requestIdOf } from "../../model/ids.ts";
import { INTERRUPTED, timedOut } from "../../model/outcome.ts";
import type { WorktreeFate } from "../../model/session.ts";
import { promptText } from "../../model/transcript.ts";
import type { Home } from "../../transport/system/home.ts";
import { randomId } from "../../transport/system/random.ts";
import type { Agents } from "./agents.ts";
import type { Code } from "./code.ts";
import { isCutOff } from "./lanes.ts";
import { checkedSpec, describeCommand, runCommand, type ShellPlace } from "./shell.ts";

/** What the steps of one leg work with. */
export interface Leg {
  run: Run;
  code: Code;
  agents: Agents;
  place: ShellPlace;
  home: Home;
  stepMs: number;
  /** Folds it at once, and stores it soon. */
  append(change: FlowChange): void;
  /** Resolves once everything so far is stored. */
  commit(): Promise<void>;
  /** For a branch that has ended. */
  retireAgentsOf(branch: Scope): void;
}

export interface Step {
  leg: Leg;
  node: Node;
  scope: Scope;
  attempt: Attempt;
  /** Ends what the attempt has started. */
  signal: AbortSignal;
  /** Rejects when the supervisor leaves. A turn is then not cancelled: it belongs to its session. */
  left: Promise<never>;
  isLeft(): boolean;
  /** What its ending will say besides. */
  notes: Pick<Ending, "worktree">;
}

const cutOff = ({ nodeId }: Attempt) =>
  runtimeError(
    "FLOW_INTERRUPTED",
    `Step ${nodeId} was cut off, and may have had side effects.`,
    "Check what it did, then run `acpbus flow resume <runId>` to run it again.",
  );

export const ATTEMPTS = {
  compute: (step: Step) => call(step, "run"),
  checkpoint: (step: Step) =>
    step.node.calls.includes("run")
      ? call(step, "run")
      : Promise.resolve(
          storedJson({ checkpoint: step.attempt.nodeId, summary: step.node.summary ?? step.attempt.nodeId }),
        ),
  function: runFunction,
  shell: runShellStep,
  agent: runAgentStep,
};

/** How an attempt that threw has ended. */
export function endingOfError(thrown: unknown, { attempt, node }: Step): Ending {
  const error = failureOf(thrown);
  const isLost = isCutOff(thrown);
  if (isLost && error.detailCode !== "FLOW_CHANGED" && node.kind === "function")
    return { outcome: "interrupted", error: cutOff(attempt).failure };
  // What an agent or a command has done is stored, but a new attempt would do it again.
  if (isLost)
    return {
      outcome: "interrupted",
      error,
      harmless: error.detailCode !== "FLOW_CHANGED" && !attempt.acting && attempt.turns.length === 0,
    };
  if (error.detailCode === "FLOW_INTERRUPTED") return { outcome: "interrupted", error };
  return {
    outcome: error.code === "TIMEOUT" ? "timed_out" : error.detailCode === "FLOW_CANCELLED" ? "cancelled" : "failed",
    error,
  };
}

export function call(
  { leg, node, scope, signal }: Step,
  name: CallbackName,
  first?: Stored,
  runShell?: RunShell,
): Promise<Stored> {
  return leg.code.call(
    { address: node.address, name, scope: scope.key, first, acts: Boolean(runShell) },
    { signal, runShell },
  );
}

/** For a function that only reads what has been stored, so that a killed process does not cost the step its work. */
const callPatiently = (...args: Parameters<typeof call>): Promise<Stored> =>
  call(...args).catch((error) =>
    failureOf(error).detailCode === "FLOW_PROCESS_KILLED" ? call(...args) : Promise.reject(error),
  );

const note = ({ leg, attempt: { attemptId } }: Step, progress: Progress) => leg.append({ ...progress, attemptId });

async function act(step: Step, progress: Progress): Promise<void> {
  step.signal.throwIfAborted();
  note(step, progress);
  await step.leg.commit();
}

async function runFunction(step: Step): Promise<Stored> {
  if (step.attempt.acting) throw cutOff(step.attempt);
  await act(step, { type: "step.acting" });
  const over = new AbortController();
  const commands: Promise<unknown>[] = [];
  const runShell: RunShell = async (spec) => {
    const running = runCommand(checkedSpec(spec), step.leg.place, AbortSignal.any([step.signal, over.signal]));
    commands.push(running);
    return running;
  };
  try {
    return await call(step, "run", undefined, runShell);
  } finally {
    over.abort(new Error("The step has ended"));
    await Promise.allSettled(commands);
  }
}

async function runShellStep(step: Step): Promise<Stored> {
  const { attempt, node, leg } = step;
  if (attempt.acting && !attempt.acted) throw cutOff(attempt);
  if (!attempt.acted) {
    const spec = checkedSpec(jsonOf(await call(step, "exec")));
    const { command, args = [] } = spec;
    const cwd = resolve(leg.place.cwd, spec.cwd ?? ".");
    await act(step, { type: "step.acting", command: { command, args, cwd } });
    const git = node.worktree ? await import("../../transport/system/worktree.ts") : undefined;
    const worktree = await git?.addWorktree(cwd, leg.home, `${attempt.nodeId}-${randomId(4)}`);
    const { timedOut: isLate, ...result } = await runCommand(
      { ...spec, cwd: worktree?.cwd ?? cwd },
      leg.place,
      step.signal,
    ).finally(async () => {
      if (worktree) noteWorktree(step, await git!.dismissWorktree(worktree, { diff: true }));
    });
    const how = result.signal ? `signal ${result.signal}` : `exit ${result.exitCode}`;
    const message = `Shell action failed (${describeCommand(spec)}): ${how}${result.stderr.trim() && `\n${result.stderr.trim().slice(-4000)}`}`;
    const error = isLate
      ? { ...timedOut(spec.timeoutMs!).error!, hint: "Raise the command's `timeoutMs`." }
      : result.exitCode === 0 || spec.allowNonZeroExit
        ? undefined
        : ({ code: "RUNTIME", origin: "cli", message } as const);
    note(step, { type: "step.acted", result, error, ...step.notes });
  }
  const { result, error, worktree } = attempt.acted!;
  step.notes.worktree = worktree;
  if (error) throw new AcpbusError(error);
  if (!node.calls.includes("parse")) return storedJson(result);
  await leg.commit();
  return callPatiently(step, "parse", storedJson(result));
}

async function runAgentStep(step: Step): Promise<Stored> {
  const { node, attempt, leg } = step;
  const isolated = node.session?.isolated === true || node.worktree === true;
  const binding = attempt.turns[0]?.binding ?? (await Promise.race([bind(step, isolated), step.left]));
  try {
    for (let asks = 0; ; asks++) {
      const text = (await Promise.race([reply(step, binding, isolated, asks), step.left])).trim();
      if (!node.calls.includes("parse")) return storedJson(text);
      try {
        return await callPatiently(step, "parse", storedJson(text));
      } catch (error) {
        if (asks >= (node.decision?.reasks ?? 0) || step.signal.aborted || isCutOff(error)) throw error;
      }
    }
  } finally {
    if (isolated && !step.isLeft())
      noteWorktree(step, await Promise.race([leg.agents.closeSession(binding), step.left]));
  }
}

async function bind(step: Step, isolated: boolean): Promise<FlowSessionBinding> {
  const { node, scope, attempt, leg } = step;
  const chosen = async (name: "agent" | "cwd") => {
    const value = node.calls.includes(name) ? jsonOf(await call(step, name)) : node[name];
    if (value === undefined || typeof value === "string") return value;
    throw runtimeError("FLOW_INVALID", `The ${name} of step ${attempt.nodeId} must be a string.`);
  };
  // Branches that shared a conversation would take turns in it.
  const handle = isolated ? `isolated-${attempt.attemptId}` : (node.session?.handle ?? (scope.prefix || "main"));
  const { flowName, runId } = leg.run.state;
  return leg.agents.bind(
    {
      flowName,
      runId,
      agent: await chosen("agent"),
      cwd: await chosen("cwd"),
      on: node.on,
      worktree: node.worktree,
      handle,
    },
    step.signal,
  );
}

/** The answer to the attempt's first prompt, or to a later one of a decision. */
async function reply(step: Step, binding: FlowSessionBinding, isolated: boolean, index: number): Promise<string> {
  const { attempt, node, leg } = step;
  const earlier = attempt.turns[index];
  if (earlier?.reply?.error) throw new AcpbusError(earlier.reply.error);
  if (earlier?.reply) return earlier.reply.text;
  const requestId = earlier?.requestId ?? requestIdOf(binding.acpxRecordId, randomId());
  const cancel = new AbortController();
  const onAbort = () => step.isLeft() || cancel.abort();
  if (step.signal.aborted) onAbort();
  step.signal.addEventListener("abort", onAbort);
  let answer = earlier && (await leg.agents.ask({ binding, requestId }, cancel.signal));
  if (!answer?.outcome) {
    const prompt = index > 0 ? askAgain(node.decision!) : jsonOf(await callPatiently(step, "prompt"));
    if (typeof prompt !== "string" && !Array.isArray(prompt))
      throw runtimeError(
        "FLOW_INVALID",
        `The prompt of step ${attempt.nodeId} must be a string or a list of content blocks.`,
      );
    const text = typeof prompt === "string" ? prompt : promptText(prompt as ContentBlock[]);
    if (!earlier) await act(step, { type: "step.prompted", binding, isolated, requestId, prompt: text });
    step.signal.throwIfAborted();
    answer = await leg.agents.ask({ binding, requestId, prompt }, cancel.signal);
  }
  const { text, messages, outcome } = answer;
  const { status, error, usage: tokens, cost } = outcome!;
  if (step.isLeft()) await step.left;
  const failure =
    error?.detailCode === INTERRUPTED.error!.detailCode
      ? cutOff(attempt).failure
      : (error ??
        (status === "cancelled"
          ? runtimeError("FLOW_CANCELLED", `The turn of step ${attempt.nodeId} was cancelled.`).failure
          : undefined));
  note(step, {
    type: "step.replied",
    text,
    messages,
    error: failure,
    usage: { turns: 1, tokens, cost: cost && { [cost.currency]: cost.amount } },
  });
  if (failure) throw new AcpbusError(failure);
  return text;
}

function noteWorktree({ notes }: Step, { kept, diff }: WorktreeFate): void {
  if (diff) notes.worktree = { path: kept, files: diff.files, patch: diff.patch };
}
