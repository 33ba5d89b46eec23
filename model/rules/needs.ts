import type { Action } from "../permissions.ts";
import { isWithin, type Place } from "./place.ts";
import { readShellLine, type ShellLine } from "./shell-line.ts";
import { UNKNOWN } from "./shell-syntax.ts";

/** One thing that an action needs. With neither `path` nor `command`, the agent has not said what it acts on. */
export interface Need {
  kind: string;
  path?: { named: string; real: string };
  command?: string;
  assignments?: string[];
  /** It can be forbidden, but does not have to be allowed: it is our guess at what a command does. */
  implied?: boolean;
  /** No rule may allow it: we could not tell all that it does. */
  opaque?: boolean;
}

const DELETERS = new Set(["rm", "rmdir", "unlink", "shred", "mv"]);
const WRITERS = new Set(["cp", "tee", "touch", "truncate", "ln", "install", "dd", "chmod", "chown"]);
const IN_PLACE_EDITORS = new Set(["sed", "perl"]);
const MAX_DIRECTORIES = 16;
const MAX_PATHS = 1024;

/** `guessFiles`: whether to treat a command's arguments as files that it may touch in that way. */
export function needsOf(action: Action, place: Place, guessFiles: (kind: string) => boolean): Need[] {
  const { kind, command, paths = [] } = action;
  const cwd = place.real(action.cwd ?? ".", place.cwd);
  const onPath = (needed: string, path: string, base: string | undefined): Need => {
    const real = base === undefined || path.includes(UNKNOWN) ? undefined : place.real(path, base);
    return real === undefined
      ? { kind: needed, opaque: true }
      : { kind: needed, path: { named: place.absolute(path, base!), real } };
  };
  if (command === undefined && kind !== "execute") {
    const targets = paths.length === 0 && kind === "search" ? ["."] : paths;
    return targets.length > 0 ? targets.map((path) => onPath(kind, path, cwd)) : [{ kind }];
  }

  // With no command given, the title may still be one.
  const line = readShellLine(command ?? action.title);
  const bases = directoriesOf(line, cwd, place);
  const inEach = (needed: string, path: string) =>
    (/^[/~]/.test(path) ? ["/"] : bases).map((base) => onPath(needed, path, base));
  // `npm test` in another project is another command.
  const strays = bases.some((base) => base === undefined || !isWithin(place.cwd, base));
  const files = [...new Map(line.effects.flatMap(filesOf).map((file) => [file.join(" "), file])).values()].filter(
    ([needed]) => guessFiles(needed),
  );
  const guesses =
    files.length * bases.length > MAX_PATHS ? undefined : files.flatMap(([needed, path]) => inEach(needed, path));
  const redirections = line.redirections.length * bases.length > MAX_PATHS ? undefined : line.redirections;
  // Whatever was not looked at may be a file that a rule is about.
  const unexamined = ["edit", "read"]
    .filter((needed) => !redirections || (!guesses && guessFiles(needed)))
    .map((needed) => ({ kind: needed, opaque: true }));
  const needs: Need[] = [
    ...line.commands.map((written) => ({ kind: "execute", ...written, opaque: strays || !line.understood })),
    ...unexamined,
    ...(redirections ?? []).flatMap(({ access, path }) => inEach(access === "write" ? "edit" : "read", path)),
  ];
  const implied: Need[] = [
    ...line.effects.map((words) => ({ kind: "execute", command: words.join(" ") })),
    ...(guesses ?? []).filter(({ path }) => path),
  ];
  const asImplied = (need: Need) => ({ ...need, implied: true });
  if (command === undefined) return [{ kind }, ...[...needs, ...implied].map(asImplied)];
  const unseen = line.understood && line.commands.length > 0 ? [] : [{ kind: "execute", opaque: true }];
  return [...needs, ...unseen, ...implied.map(asImplied), ...(kind === "execute" ? [] : [{ kind, implied: true }])];
}

/** Every directory that the line may be in at some point. An unknown one is `undefined`. */
function directoriesOf({ directories }: ShellLine, start: string | undefined, place: Place): (string | undefined)[] {
  const bases = new Set([start]);
  for (const directory of directories) {
    if (bases.size > MAX_DIRECTORIES || directory.includes(UNKNOWN)) return [...bases, undefined];
    // The shell's `cd` folds `..` before it follows links, unless it is told not to.
    const targets = [...bases].flatMap((base) =>
      base ? [place.real(directory, base), place.real(place.absolute(directory, base), "/")] : [],
    );
    for (const target of targets) bases.add(target);
  }
  return [...bases];
}

function filesOf([program = "", ...args]: string[]): [kind: string, path: string][] {
  const inPlace = IN_PLACE_EDITORS.has(program) && args.some((arg) => /^-\w*i|^--in-place/.test(arg));
  const files = args.map((arg) => arg.replace(/^[\w-]+=/, "")).filter((arg) => arg !== "" && !arg.startsWith("-"));
  // A copy changes only its last argument.
  const changed =
    DELETERS.has(program) || WRITERS.has(program) || inPlace ? files.slice(program === "cp" ? -1 : 0) : [];
  const removes = (index: number) => DELETERS.has(program) && (program !== "mv" || index < changed.length - 1);
  return [
    ...files.map((path): [string, string] => ["read", path]),
    ...changed.map((path, index): [string, string] => [removes(index) ? "delete" : "edit", path]),
  ];
}
