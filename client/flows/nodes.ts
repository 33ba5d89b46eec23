// The functions that a flow is written with. They only label their options: `compileFlow` checks them.
import { howToAnswer, readDecision } from "../../model/flow/decision.ts";
import type {
  AcpOptions,
  ActionOptions,
  Branch,
  CheckpointOptions,
  ComputeOptions,
  Context,
  DecisionOptions,
  FanOutOptions,
  Flow,
  FlowDefinition,
  FlowEdge,
  FlowNode,
  Gathered,
  InputOf,
  InputSpec,
  OutputOf,
  Question,
  ShellActionResult,
  ShellOptions,
  ShortFlowDefinition,
  Steps,
  Unseen,
} from "../../model/flow/types.ts";

/** Shared, since a flow's process may load two copies of this module. */
const defined = ((globalThis as Record<symbol, WeakSet<object>>)[Symbol.for("acpbus.flows")] ??= new WeakSet());

/** @internal */
export const isDefined = (value: unknown): boolean => defined.has(value as object);

const node = (nodeType: FlowNode["nodeType"], options?: object) => ({ nodeType, ...options }) as never;

export function defineFlow<const Spec extends InputSpec, Named extends Steps<InputOf<Spec>>>(
  flow: ShortFlowDefinition<Spec, Named> | FlowDefinition,
): Flow {
  defined.add(flow);
  return flow as Flow;
}

/** Prompts an agent. Its output is the trimmed reply, or what `parse` makes of that. */
export const acp = <Input, Output = string>(options: AcpOptions<Input, Output>): FlowNode<Input, Output> =>
  node("acp", options);

/** A function with no side effects. It is simply run again if it is cut off. */
export const compute = <Input, Output>(options: ComputeOptions<Input, Output>): FlowNode<Input, Output> =>
  node("compute", options);

export const shell = <Input, Output = ShellActionResult>(
  options: ShellOptions<Input, Output>,
): FlowNode<Input, Output> => node("action", options);

/** A function, or with `exec` a command, that has side effects. */
export function action<Input, Output = ShellActionResult>(
  options: ActionOptions<Input, Output> | ShellOptions<Input, Output>,
): FlowNode<Input, Output> {
  return node("action", options);
}

/** Ends the run as `waiting`. The answer that it is resumed with becomes this step's output. */
export const checkpoint = <Input, Answer = unknown>(options?: CheckpointOptions<Input>): FlowNode<Input, Answer> =>
  node("checkpoint", options);

type Asked<Input> =
  | { prompt: Question<Input>; question?: undefined }
  | { question: Question<Input>; prompt?: undefined };

/** Has an agent choose. With `prompt` its output is the label, and with `question` the JSON object that holds it. */
export function decision<Input, const Choice extends string, Key extends Asked<Input>>(
  options: DecisionOptions<Input, Choice> & Asked<Input> & { [K in keyof Key]: unknown },
): FlowNode<Input, "prompt" extends keyof Key ? Choice : Record<string, unknown>> {
  const {
    question,
    prompt = question,
    choices,
    field = "route",
    reasks = 2,
    ...rest
  } = options as DecisionOptions<Input, Choice> & Asked<Input>;
  const asked = { choices, field, reasks, isLabel: question === undefined };
  return node("acp", {
    ...rest,
    decision: asked,
    prompt:
      prompt &&
      (async (context: Context<Input>) =>
        `${typeof prompt === "function" ? await prompt(context) : prompt}\n\n${howToAnswer(asked)}`),
    parse: (reply: string) => readDecision(reply, asked),
  });
}

export function decisionEdge<const Choice extends string>(options: {
  from: string;
  choices: readonly Choice[];
  field?: string;
  cases: Record<NoInfer<Choice>, string>;
}): FlowEdge {
  const { from, choices, field = "route", cases } = options;
  const missing = choices.find((choice) => !Object.hasOwn(cases, choice));
  if (missing !== undefined) throw new Error(`Decision edge is missing case for choice "${missing}"`);
  return { from, switch: { on: `$.${field}`, cases } };
}

type Policy = "fail" | "collect";

/** Runs its branches at once, and ends when all have. Its output holds each one's by name. */
export function parallel<
  Input,
  Branches extends Record<string, Branch<Input>>,
  const OnFailure extends Policy = "fail",
>(
  options: FanOutOptions<OnFailure> & { branches: Branches & Record<string, Branch<Input>> },
): FlowNode<Input, { [Name in keyof Branches]: Gathered<OutputOf<Branches[Name]>, OnFailure> }> {
  return node("parallel", options);
}

/** Runs `each` for every item, four at a time by default. Its output is the list of their outputs. */
export function map<Input, Output = unknown, const OnFailure extends Policy = "fail">(
  options: FanOutOptions<OnFailure> & {
    over(context: Context<Input>): readonly unknown[] | Promise<readonly unknown[]>;
    each: Branch<NoInfer<Input> & { item: Unseen; index: number }, Output>;
  },
): FlowNode<Input, Gathered<Output, OnFailure>[]> {
  return node("map", options);
}
