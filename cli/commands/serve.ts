import { resolve } from "node:path";
import type { BusSession } from "../../client/bus-session.ts";
import type { Buses } from "../../client/buses.ts";
import { directoryOn } from "../../client/directory.ts";
import { parentLink } from "../../client/parent.ts";
import { validatorFor } from "../../conformance/runner/schema.ts";
import { serveEditor } from "../../gateways/editor/server.ts";
import type { Seat, Visit, Workplace } from "../../gateways/editor/workplace.ts";
import { AcpbusError } from "../../model/errors.ts";
import { Engine } from "../../model/rules/engine.ts";
import { isOpen, type SessionState } from "../../model/session.ts";
import { placeOf } from "../../transport/system/place.ts";
import { randomId } from "../../transport/system/random.ts";
import { answerer } from "../ask.ts";
import { Context } from "../context.ts";
import { nearestSession } from "../find-session.ts";
import { permissionsFor } from "../permission-options.ts";
import { requireDirectory, sessionOptions, settingsOf, workFor } from "../work-options.ts";

export async function serve(context: Context): Promise<void> {
  const { output } = context;
  if (process.stdin.isTTY) output.note("serving ACP on stdin and stdout; this command is for an editor to run");
  const problemWith = await validatorFor(1);
  const workplace = new FlaggedWorkplace(context);
  await serveEditor(
    workplace,
    { input: process.stdin, write: (text) => output.write(text) },
    {
      who: answerer("editor"),
      note: (line) => output.note(line),
      isValid: (update) =>
        !problemWith({ jsonrpc: "2.0", method: "session/update", params: { sessionId: "", update } }),
    },
  );
  // With no editor to be told that there is no such session, the exit code says so.
  if (context.flags.session !== undefined && !workplace.wasVisited) await nearestSession(context);
}

/** The same command line, as if it had been run in another directory. */
class Elsewhere extends Context {
  private readonly origin: Context;

  static async at(origin: Context, cwd: string): Promise<Context> {
    const context = new Elsewhere(origin, cwd);
    await context.loadConfig();
    return context;
  }

  private constructor(origin: Context, cwd: string) {
    const { policy, "mcp-config": servers } = origin.flags;
    // The files that flags name must not be looked for in whichever project the editor opens.
    const flags = {
      ...origin.flags,
      cwd,
      policy: policy?.trimStart().startsWith("{") === false ? resolve(origin.cwd, policy) : policy,
      "mcp-config": servers && resolve(origin.cwd, servers),
    };
    super({ ...origin.invocation, flags }, origin.output);
    this.origin = origin;
  }

  override buses(): Promise<Buses> {
    return this.origin.buses();
  }
}

class FlaggedWorkplace implements Workplace {
  wasVisited = false;
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  async knownFacts() {
    const { context } = this;
    const named = context.flags.session && (await context.find((sessions) => sessions.nearest(context.scope())));
    const states = named ? [named.state] : await sessionsOf(context);
    return states.find(({ facts }) => facts.capabilities)?.facts;
  }

  async start(visit: Visit): Promise<Seat> {
    const context = await this.at(visit.cwd);
    requireDirectory(context, "cwd");
    if (context.flags.session !== undefined) return this.join(context, await nearestSession(context), visit);
    const scope = context.scope(`editor-${randomId(4)}`);
    // Bad flags and a missing agent are found before anything is started.
    const work = await editorWork(context, visit);
    const { session } = await (
      await context.sessions(scope)
    ).create(scope, {
      ...visit,
      work: async () => work,
      options: { ...sessionOptions(context), directories: directoriesOf(context, visit) },
      settings: settingsOf(context),
    });
    return seatIn(context, session, visit);
  }

  async find(sessionId: string, visit: Visit): Promise<Seat> {
    const session = await this.context.find((sessions) => sessions.byId(sessionId));
    const { spec } = session?.state ?? {};
    const context = spec && (await Elsewhere.at(this.context, spec.cwd));
    if (context && spec.agent === context.agent.key && !spec.oneShot) return this.join(context, session!, visit);
    throw new AcpbusError({
      code: "NO_SESSION",
      origin: "cli",
      message: `Agent ${(context ?? this.context).agent.key} has no session ${sessionId}.`,
      hint: "`acpbus ps --all` lists every session.",
    });
  }

  async list(cwd?: string): Promise<SessionState[]> {
    const context = cwd === undefined ? this.context : await this.at(cwd);
    const isHere = (state: SessionState) => cwd === undefined || state.spec.cwd === context.cwd;
    return (await sessionsOf(context)).filter((state) => isOpen(state) && !state.spec.oneShot && isHere(state));
  }

  /** With `--cwd` the editor's directory does not count: another host has paths of its own. */
  private at(editorsCwd: string): Promise<Context> {
    const { context } = this;
    this.wasVisited = true;
    return Elsewhere.at(context, context.flags.cwd === undefined ? editorsCwd : context.cwd);
  }

  private async join(context: Context, session: BusSession, visit: Visit): Promise<Seat> {
    this.wasVisited = true;
    const seat = seatIn(context, session, visit);
    const options = { directories: directoriesOf(context, visit) };
    await (await context.sessionsOf(session)).join(session, { ...visit, work: seat.work, options });
    return { ...seat, firstSettings: { model: context.flags.model } };
  }
}

function seatIn(context: Context, session: BusSession, visit: Visit): Seat {
  return {
    session,
    async work() {
      await context.loadConfig();
      session.queueLimit = context.config.values.queueMaxDepth;
      const { model: _model, ...settings } = settingsOf(context) ?? {};
      return { ...(await editorWork(context, visit, session.state.spec.cwd)), settings };
    },
    async mayDecide(question) {
      // An agent of ours could otherwise approve for others by posing as an editor.
      if (parentLink()) return false;
      const { spec } = session.state;
      const rules = new Engine(await permissionsFor(context, spec.cwd), placeOf(spec, context.home, process.env.HOME));
      return question.elicitation !== undefined || rules.decide(question).verdict !== "deny";
    },
  };
}

function editorWork(context: Context, { mcpServers, elicits }: Visit, directory?: string) {
  return workFor(context, { directory }, (given) => {
    const configured = given.mcpServers ?? [];
    const added = mcpServers.filter(({ name }) => !configured.some((server) => server.name === name));
    return { ...given, asks: "undecided", elicits: elicits || undefined, mcpServers: [...configured, ...added] };
  });
}

const directoriesOf = ({ flags }: Context, { directories }: Visit) =>
  directories?.map((path) => directoryOn(flags.on, path));

/** Of the command's agent, the most recently used first. */
async function sessionsOf(context: Context): Promise<SessionState[]> {
  const { key } = context.agent;
  const found = [];
  for await (const sessions of (await context.buses()).homes(context.flags.on))
    found.push(await sessions.list(({ spec }) => spec.agent === key));
  return found.flat();
}
