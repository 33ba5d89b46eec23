import { describeSession, quoteSession, seedSession } from "../../client/bridging.ts";
import type { BusSession } from "../../client/bus-session.ts";
import { agentRow, canonicalAgentName, DEMO_AGENT } from "../../model/agents.ts";
import { usageError } from "../../model/errors.ts";
import { configuredAgent } from "../config/config.ts";
import { Context } from "../context.ts";
import { exactSession, idsOf } from "../find-session.ts";
import { EXIT_INTERRUPTED } from "../show-turn.ts";
import { sourceSession } from "../source-session.ts";
import { requireDirectory } from "../work-options.ts";
import { openingOf } from "./sessions.ts";

const THIS_HOST = ".";
const WHAT_IT_IS = "a new conversation seeded with a transcript, not the agent's own memory";

export async function handoff(context: Context): Promise<number | void> {
  const { flags, output } = context;
  const { reference, to } = operands(context);
  const source = await (reference === undefined
    ? exactSession(context, "latest", "NO_SESSION", context.scope())
    : named(context, reference));
  const target = await targetOf(context, source, to);
  const scope = target.scope(flags.name ?? source.state.spec.name ?? undefined);
  const transcript = await quoteSession(source, "transcript");
  const sessions = await target.sessions(scope);

  const interruption = new AbortController();
  const { signal } = interruption;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(name, () => (signal.aborted ? process.exit(EXIT_INTERRUPTED) : interruption.abort()));
  output.progress(`${target.agent.spelling} is reading the transcript`);
  const seeded = await seedSession(sessions, scope, transcript, { ...openingOf(target), signal }).catch((error) => {
    if (!signal.aborted) throw error;
  });
  if (!seeded) return EXIT_INTERRUPTED;

  const { session, restricted } = seeded;
  const { worktree, agent } = source.state.spec;
  for (const caveat of transcript.caveats) output.note(`transcript: ${caveat}`);
  if (!restricted) output.note("this agent cannot be restricted, so it was only asked not to act on the transcript");
  if (worktree) output.note(`the source's files stay in its worktree, ${worktree.root}`);
  await output.result({
    json: {
      action: "session_handed_off",
      method: "transcript",
      note: `This is ${WHAT_IT_IS}.`,
      ...idsOf(session.state),
      ...scope,
      host: session.isShared ? session.connection.nameOf(sessions.home) : undefined,
      from: { ...idsOf(source.state), agent },
      entries: transcript.entries,
      omitted: transcript.omitted,
      restricted,
    },
    text: [
      `${session.sessionId}\t(${WHAT_IT_IS})`,
      `from: ${describeSession(source)}, which is unchanged`,
      `to: ${describeSession(session)}, which has read ${transcript.entries} entries`,
    ],
    quiet: session.sessionId,
  });
}

/** `[session] [agent]`, where `-s` may give the first and `--to` the second. One word alone is an agent if it names one. */
function operands(context: Context): { reference?: string; to?: string } {
  const { args, flags } = context;
  const words = [...args];
  const isAgentAlone = words.length === 1 && flags.to === undefined && isKnownAgent(context, words[0]!);
  const reference = flags.session ?? (isAgentAlone ? undefined : words.shift());
  const to = flags.to ?? words.shift();
  const usage = "Usage: acpbus [agent] sessions handoff [session] --to <agent>";
  if (words.length > 0) throw usageError("Give one session and one agent.", usage);
  if (to?.trim() === "") throw usageError("The agent's name is empty.", usage);
  if ([to, flags["to-host"], flags["to-cwd"], flags.name].every((given) => given === undefined))
    throw usageError("Say who continues the conversation, with --to, --to-host, --to-cwd or --name.", usage);
  return { reference, to };
}

/** The agent and the `--on` of the command line are the source's. */
async function named(context: Context, reference: string): Promise<BusSession> {
  const home = context.flags.on === undefined ? undefined : (await context.sessions()).home;
  return sourceSession(
    context,
    reference,
    (spec) => context.includesAgent(spec.agent) && (!home || spec.home === home),
  );
}

/** The command as it would be run for the new session, under that directory's config. What is not given is the source's. */
async function targetOf(context: Context, source: BusSession, to: string | undefined): Promise<Context> {
  const { flags, invocation } = context;
  const { home, cwd, agent } = source.state.spec;
  const isHere =
    flags.on === undefined && (await context.find(async (sessions) => sessions.home === home || undefined));
  const on = flags["to-host"] ?? (isHere ? THIS_HOST : home);
  const agentName = to ?? (context.namesAgent ? invocation.agentName : nameOfAgent(context, agent, on));
  const changed = {
    agent: agentName === undefined ? flags.agent : undefined,
    on: on === THIS_HOST ? undefined : on,
    cwd: flags["to-cwd"] ?? cwd,
    session: undefined,
  };
  const target = new Context({ ...invocation, agentName, flags: { ...flags, ...changed } }, context.output);
  requireDirectory(target, "--to-cwd");
  // The format stays the one that the caller's directory chose.
  const { format } = context.output;
  await target.loadConfig();
  context.output.format = format;
  return target;
}

/** A command line that was read from a session is never run. */
function nameOfAgent(context: Context, key: string, on: string): string {
  const { values } = context.config;
  const name = Object.keys(values.agents).find((candidate) => configuredAgent(values, candidate).key === key) ?? key;
  if (on !== THIS_HOST || isKnownAgent(context, name)) return name;
  throw usageError(`The session's agent, ${key}, has no name here.`, "Name the agent that continues with --to.");
}

function isKnownAgent({ config }: Context, word: string): boolean {
  const name = canonicalAgentName(word);
  return name === DEMO_AGENT || agentRow(name) !== undefined || Object.hasOwn(config.values.agents, name);
}
