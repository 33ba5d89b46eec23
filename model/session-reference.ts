// How a user names a session of any agent, directory or host.
import { isOpen, type SessionSpec, type SessionState } from "./session.ts";

const ID_PREFIX = /^[0-9a-f]{4,16}$/;

export interface Surroundings {
  /** The nearest first. */
  directories: string[];
  isAgent(spec: SessionSpec, name: string): boolean;
  isOn(spec: SessionSpec, host: string): boolean;
}

/** `[agent:][name][@host]`. With no name, it is the agent's unnamed session. */
export function parseReference(text: string): { agent?: string; name?: string; host?: string } {
  const [, agent, name, host] = /^(?:([^:@]+):)?(.*?)(?:@([^@]+))?$/s.exec(text)!;
  return { agent, name: name || undefined, host };
}

/** The sessions that `text` fits best. More than one means that it is ambiguous. */
export function sessionsMeant(text: string, all: SessionState[], around: Surroundings): SessionState[] {
  const { agent, name, host } = parseReference(text);
  const { directories, isAgent, isOn } = around;
  const isThere = (spec: SessionSpec) =>
    (agent === undefined || isAgent(spec, agent)) && (host === undefined || isOn(spec, host));
  // Every project has an unnamed session, and another project's is never the one meant.
  const isUnnamedHere = (spec: SessionSpec) =>
    !spec.name && (host !== undefined || (agent !== undefined && directories.includes(spec.cwd)));
  const byName = (fits: (spec: SessionSpec) => boolean) =>
    nearest(
      all.filter(({ spec }) => !spec.oneShot && fits(spec)),
      directories,
    );
  const readings = [
    // A name may itself hold a colon or an at sign.
    byName((spec) => spec.name === text),
    byName((spec) => isThere(spec) && (name === undefined ? isUnnamedHere(spec) : spec.name === name)),
    all.filter(({ spec }) => name !== undefined && ID_PREFIX.test(name) && spec.id.startsWith(name) && isThere(spec)),
  ];
  return readings.find((found) => found.length > 0) ?? [];
}

/** Those of the nearest directory that has any. A closed one counts only if none is open, and only its scope's latest. */
function nearest(states: SessionState[], directories: string[]): SessionState[] {
  const directory = directories.find((cwd) => states.some(({ spec }) => spec.cwd === cwd));
  const near = states.filter(({ spec }) => directory === undefined || spec.cwd === directory);
  if (near.some(isOpen)) return near.filter(isOpen);
  const oldestFirst = near.toSorted((a, b) => a.spec.createdAt - b.spec.createdAt);
  const scopeOf = ({ spec }: SessionState) => JSON.stringify([spec.home, spec.agent, spec.cwd]);
  return [...new Map(oldestFirst.map((state) => [scopeOf(state), state])).values()];
}
