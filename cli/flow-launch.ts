import { prepareCaller, prepareWork } from "../client/work.ts";
import { AcpbusError, failureOf } from "../model/errors.ts";
import { DEFAULT_STEP_MS, type FlowAgent, type FlowOrder, type Launch } from "../model/flow/commands.ts";
import { type Stored, storedJson } from "../model/flow/events.ts";
import type { Run } from "../model/flow/run.ts";
import { PERMISSION_MODES } from "../model/permissions.ts";
import { outsideBus } from "./config/bus.ts";
import { Context, type NamedAgent } from "./context.ts";
import { type FlagName, type Flags, GLOBAL_FLAGS } from "./flags.ts";
import { jsonInput } from "./json-input.ts";
import { sessionOptions, settingsOf, workOptionsFor } from "./work-options.ts";

/** These are about one command, or may hold a secret. */
const NOT_KEPT = ["cwd", "bus", "format", "json-strict", "verbose", "trust-project"];

/** What this command lends to a leg of a run. */
export async function launchFor(context: Context, interactive: boolean): Promise<Launch> {
  const { flags, config, home } = context;
  const { timeoutMs = DEFAULT_STEP_MS, ...given } = await workOptionsFor(context, { interactive });
  const { argv: _argv, ...caller } = await prepareCaller({ key: "", argv: [] }, given);
  const lent = ({ spelling: _spelling, fromProject, ...agent }: NamedAgent): FlowAgent => {
    try {
      if (fromProject) context.requireTrust(fromProject);
      return agent;
    } catch (error) {
      // It matters only if a step asks for this agent.
      return { key: agent.key, refusal: failureOf(error) };
    }
  };
  const name = flags["default-agent"] ?? config.values.defaultAgent;
  const isNamed = flags.agent === undefined && flags["default-agent"] !== undefined;
  const { options } = await prepareWork(undefined, given);
  if (options.permissions.inherited) {
    const message = "The parent turn is restricted, and a flow's own code is held by no permissions.";
    throw new AcpbusError({
      code: "PERMISSION_DENIED",
      origin: "cli",
      detailCode: "DELEGATION_RESTRICTED",
      message,
      hint: "Prompt an agent instead.",
    });
  }
  const isKept = ([flag]: [string, unknown]) =>
    (flag in GLOBAL_FLAGS || flag === "default-agent") && !NOT_KEPT.includes(flag);
  const agent = isNamed ? context.agentNamed(name) : context.agent;
  return {
    caller,
    options,
    isModeExplicit: PERMISSION_MODES.some((mode) => flags[mode]),
    session: sessionOptions(context),
    settings: settingsOf(context),
    agents: Object.fromEntries(
      flags.on === undefined
        ? Object.keys(config.values.agents).map((key) => [key, lent(context.agentNamed(key))])
        : [],
    ),
    defaultAgent: { name: flags.on === undefined ? name : agent.key, ...lent(agent) },
    stepMs: timeoutMs,
    on: flags.on,
    bus: outsideBus(flags.bus, config.own, home),
    flags: Object.fromEntries(Object.entries(flags).filter(isKept)),
  };
}

export async function resumeOrder(
  context: Context,
  { spec, leg }: Run,
  answer: Stored | undefined,
  interactive: boolean,
): Promise<FlowOrder> {
  const launch = await launchFor(await contextOfRun(context, spec!.cwd, spec!.flags as Flags), interactive);
  return { kind: "resume", legs: leg.count, launch, answer, force: context.flags.force === true };
}

/** A resume goes on in the run's own directory, with the options that it was started with unless new ones are given. */
async function contextOfRun(
  { invocation, flags, output }: Context,
  cwd: string,
  earlier: Flags = {},
): Promise<Context> {
  const groups: FlagName[][] = [
    [...PERMISSION_MODES],
    ["system-prompt", "append-system-prompt"],
    ["agent", "default-agent"],
  ];
  const replaced: string[] = groups.filter((group) => group.some((flag) => flags[flag] !== undefined)).flat();
  const kept = Object.fromEntries(Object.entries(earlier).filter(([flag]) => !replaced.includes(flag)));
  const context = new Context({ ...invocation, flags: { ...kept, ...flags, cwd } }, output);
  await context.loadConfig();
  return context;
}

export async function inputOf({ flags }: Context): Promise<Stored | undefined> {
  const input = await jsonInput(flags);
  return input === undefined ? undefined : storedJson(input);
}
