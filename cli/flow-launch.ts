import { prepareCaller, prepareWork } from "../client/work.ts";
import { failureOf } from "../model/errors.ts";
import { DEFAULT_STEP_MS, type FlowAgent, type Launch } from "../model/flow/commands.ts";
import { type Stored, storedJson } from "../model/flow/events.ts";
import { PERMISSION_MODES } from "../model/permissions.ts";
import { outsideBus } from "./config/bus.ts";
import { Context, type NamedAgent } from "./context.ts";
import { type FlagName, type Flags, GLOBAL_FLAGS } from "./flags.ts";
import { jsonInput } from "./json-input.ts";
import { budgetOf, sessionOptions, workOptionsFor } from "./work-options.ts";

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
  const [session, budget] = [sessionOptions(context), budgetOf(context)];
  const isKept = ([flag]: [string, unknown]) =>
    (flag in GLOBAL_FLAGS || flag === "default-agent") && !NOT_KEPT.includes(flag);
  const agent = isNamed ? context.agentNamed(name) : context.agent;
  return {
    caller,
    options: (await prepareWork(undefined, given)).options,
    isModeExplicit: PERMISSION_MODES.some((mode) => flags[mode]),
    session,
    settings: session.model || budget ? { model: session.model, budget } : undefined,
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

/** A resume goes on in the run's own directory, with the options that it was started with unless new ones are given. */
export async function contextOfRun(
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
