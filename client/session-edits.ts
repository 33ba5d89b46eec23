import type { Work } from "../model/commands.ts";
import { usageError } from "../model/errors.ts";
import type { AgentCall } from "../model/protocol/calls.ts";
import { requireFeature, supports } from "../model/protocol/capabilities.ts";
import { foldRecord, isOpen, type WorktreeFate } from "../model/session.ts";
import { unownedLog } from "../transport/bus/erase.ts";
import { LogReader } from "../transport/bus/log.ts";
import type { BusSession } from "./bus-session.ts";
import { type OneShotSpec, withOneShot } from "./one-shot.ts";
import { pruneSession } from "./prune.ts";
import { perform, valueOf } from "./request.ts";
import type { LocalScope, Opening, Sessions } from "./sessions.ts";

type Prepare = Opening["work"];

/** Makes a session of another name that begins with this one's conversation and settings. */
export async function forkSession(
  sessions: Sessions,
  source: BusSession,
  name: string,
  opening: Opening,
): Promise<BusSession> {
  const { spec, facts, settings, acpSessionId, conversation } = await source.refresh();
  // An imported session has not said yet what its agent can do.
  if (facts.capabilities && facts.name)
    requireFeature(facts, "fork", "`sessions handoff` starts one from its transcript.");
  if (spec.worktree) throw usageError("A session in a worktree cannot be forked: the two would share its files.");
  const scope = await freeScope(sessions, source, name);
  const forkOf = conversation === "empty" ? undefined : acpSessionId;
  const fork = await sessions.draft(scope, { options: spec.options, forkOf });
  await copyConversation(source, fork);
  const work = async () => {
    const given = await opening.work();
    const protocol = given.options.protocol ?? (facts.protocolVersion === 2 ? 2 : undefined);
    return { ...given, settings, options: { ...given.options, protocol } } as const;
  };
  await sessions.launch(fork, { ...opening, work });
  return fork;
}

async function copyConversation(source: BusSession, { connection, key, state: draft }: BusSession): Promise<void> {
  await connection.requireRoom(source.state.bytes);
  const log = unownedLog(connection.bus, key, 0);
  let state = foldRecord(draft, await log.append([{ type: "session.created", spec: draft.spec }]));
  for await (const { seq, at, events } of new LogReader(connection.bus, source.key, 0).toEnd()) {
    // Its turns, and what they spent, stay the source's.
    const said = events.filter((event) => event.type === "wire" && (event.speaker || event.requestId));
    if (said.length > 0) state = foldRecord(state, await log.append(said, at));
    if (seq >= source.state.seq) break;
  }
  await connection.index.saveSummary(state);
}

/** Says whether the agent has been given the name too, as its conversation's title. */
export async function renameSession(
  sessions: Sessions,
  session: BusSession,
  name: string,
  work: Prepare,
): Promise<boolean> {
  const { index } = sessions.connection;
  if (session.state.spec.name !== name) {
    const scope = sessions.here({ ...session.state.spec, name });
    const seen = await index.scope(scope);
    await freeScope(sessions, session, name);
    // A scope counts only once its session bears its name, so a crash between these two leaves the old name in force.
    if (!(await index.moveScope(scope, session.sessionId, seen))) throw nameTaken(name);
    await perform(session, { kind: "rename", name });
  }
  const hasTitle = supports(session.state.facts, "title");
  if (hasTitle) await perform(session, { kind: "configure", title: name, ...(await work()) });
  await session.refresh();
  return hasTitle;
}

/** Closes it, has the agent delete its own copy if `work` is given, and then deletes ours. */
export async function deleteSession(sessions: Sessions, session: BusSession, work?: Prepare): Promise<WorktreeFate> {
  const { spec, facts, acpSessionId: sessionId, conversation } = session.state;
  if (work && sessionId && facts.name)
    requireFeature(facts, "delete", "`sessions delete --local` deletes only what acpbus has stored.");
  const prepared = await work?.();
  const fate = isOpen(session.state) ? await session.close() : {};
  if (prepared && sessionId) {
    await callAgent(sessions, spec, { name: "delete", sessionId }, prepared).catch((error) => {
      // Most agents save nothing before the first turn, and then have nothing to delete.
      if (conversation !== "empty") throw error;
    });
  }
  await pruneSession(sessions, await session.refresh());
  return fate;
}

/** Starts the agent for one call. */
export function callAgent(
  sessions: Sessions,
  { agent, cwd }: OneShotSpec,
  call: AgentCall,
  work: Omit<Work, "kind">,
): Promise<unknown> {
  const route = { sessions: async () => sessions, onBus: sessions.remote };
  return withOneShot({ agent, cwd }, { kind: "call", call, ...work }, route, async (submit) =>
    valueOf(await (await submit()).follow()),
  );
}

async function freeScope(sessions: Sessions, { state: { spec } }: BusSession, name: string): Promise<LocalScope> {
  if (name.trim() === "") throw usageError("The session name is empty.");
  const scope = { agent: spec.agent, cwd: spec.cwd, name };
  if (await sessions.open(scope)) throw nameTaken(name);
  return scope;
}

const nameTaken = (name: string) =>
  usageError(
    `There is an open session named "${name}" here.`,
    "Choose another name, or close that one.",
    "SESSION_NAME_TAKEN",
  );
