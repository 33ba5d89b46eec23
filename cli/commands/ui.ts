import type { BusSession } from "../../client/bus-session.ts";
import { agentByCommand, agentByName } from "../../client/agents.ts";
import { backendOf } from "../../gateways/dashboard/backend.ts";
import { Live } from "../../gateways/dashboard/live.ts";
import { serveDashboard } from "../../gateways/dashboard/server.ts";
import { agentRow, DEMO_AGENT } from "../../model/agents.ts";
import { splitCommandLine } from "../../model/command-line.ts";
import { messageOf, usageError } from "../../model/errors.ts";
import { besideSelf } from "../../transport/system/self.ts";
import { numberFlag } from "../arguments.ts";
import { answerer } from "../ask.ts";
import { Context, type NamedAgent } from "../context.ts";
import { permissionsFor } from "../permission-options.ts";
import { workFor } from "../work-options.ts";
import { runOptionsOf } from "./ui-runs.ts";

export async function ui(context: Context): Promise<void> {
  const { flags, output } = context;
  const port = numberFlag(flags, "port", { whole: true }) ?? 0;
  if (port > 65_535) throw usageError(`--port must be at most 65535, not ${port}.`);
  const [{ firstPage = "/", ...runs }, { mode }] = await Promise.all([runOptionsOf(context), permissionsFor(context)]);
  const live = new Live(
    await context.buses(),
    new Map(configuredAgents(context).map(({ key, spelling }) => [key, spelling])),
  );
  await live.start((message) => output.note(message));
  const { membership } = live.buses;
  const readOnly = flags["read-only"] === true || (membership?.kind === "member" && membership.role === "subscriber");
  const backend = backendOf(live, {
    ...runs,
    readOnly,
    permissions: mode,
    who: answerer("dashboard"),
    workFor: (session) => workIn(context, session),
  });
  const { address, oneUseAddress } = await serveDashboard(backend, { port, files: besideSelf("web"), firstPage });
  await output.result({ json: { action: "ui_started", url: address, readOnly }, text: address, quiet: address });
  output.banner("the address holds this run's secret; Ctrl-C stops the dashboard");
  if (!flags["no-open"]) {
    const { default: open } = await import("open");
    await open(oneUseAddress).catch((error) => output.note(`no browser could be opened: ${messageOf(error)}`));
  }
  await new Promise((resolve) => ["SIGINT", "SIGTERM", "SIGHUP"].map((signal) => process.once(signal, resolve)));
}

/** As if this command's flags had been given to a prompt in the session's own directory. Questions wait for the page. */
async function workIn({ invocation, output, flags }: Context, session: BusSession) {
  const { cwd, agent, home } = session.state.spec;
  const on =
    session.isShared && !(await session.connection.isOwnHome(home)) ? session.connection.nameOf(home) : undefined;
  const here = new Context(
    { ...invocation, flags: { "non-interactive-permissions": "wait", ...flags, cwd, on } },
    output,
  );
  await here.loadConfig();
  return workFor(here, { agent: on === undefined ? agentStoredAs(here, agent) : here.agentNamed(agent) });
}

/** A configured agent's sessions are stored under its command or address, and only the config has the rest of it. */
function agentStoredAs(context: Context, key: string): NamedAgent {
  const plain = key === DEMO_AGENT || agentRow(key) ? agentByName(key) : agentByCommand(splitCommandLine(key));
  return configuredAgents(context).find((agent) => agent.key === key) ?? { ...plain, spelling: key };
}

const configuredAgents = (context: Context): NamedAgent[] =>
  Object.keys(context.config.values.agents).map((name) => context.agentNamed(name));
