import type { PermissionRule, Verdict } from "../permissions.ts";
import type { Need } from "./needs.ts";
import { CommandPattern, PathPattern } from "./patterns.ts";
import type { Place } from "./place.ts";

/** What else a kind covers when it is forbidden: a file that may not be edited may not be deleted either. */
const ALSO_FORBIDS: Record<string, string[]> = { edit: ["delete", "move"], read: ["search"] };
const FILE_KINDS = new Set(["read", "search", "edit", "delete", "move"]);

export const verdictOf = (rule: PermissionRule): Verdict => (rule.deny ? "deny" : rule.ask ? "ask" : "allow");

/** One rule, ready to be matched. */
export class Rule {
  readonly verdict: Verdict;
  readonly source: PermissionRule;
  readonly paths?: PathPattern[];
  private readonly commands?: CommandPattern[];
  private readonly kinds: Set<string>;

  constructor(source: PermissionRule, place: Place) {
    this.source = source;
    this.verdict = verdictOf(source);
    const forbids = this.verdict !== "allow";
    const kinds = [source[this.verdict]!].flat();
    this.kinds = new Set(forbids ? kinds.flatMap((kind) => [kind, ...(ALSO_FORBIDS[kind] ?? [])]) : kinds);
    // What is forbidden in the session's directory is forbidden in its extra ones too.
    const roots = [place.cwd, ...((forbids && place.extra) || [])];
    if (source.path !== undefined)
      this.paths = [source.path]
        .flat()
        .flatMap((pattern) => roots.map((cwd) => new PathPattern(pattern, { ...place, cwd }, forbids)));
    if (source.command !== undefined)
      this.commands = [source.command].flat().map((pattern) => new CommandPattern(pattern));
  }

  covers(kind: string): boolean {
    return this.kinds.has(kind) || this.kinds.has("*");
  }

  allows({ path, command, assignments, opaque }: Need): boolean {
    if (opaque) return false;
    if (this.paths) return path !== undefined && this.paths.some((pattern) => pattern.matches(path.real));
    return (
      !this.commands ||
      (command !== undefined && this.commands.some((pattern) => pattern.matchesExactly(command, assignments)))
    );
  }

  forbids({ kind, path, command, assignments, implied }: Need): boolean {
    if (this.commands)
      return command !== undefined && this.commands.some((pattern) => pattern.matches(command, assignments));
    // That a word may name a file matters only to a rule about that file.
    if (!this.paths) return !(implied && path);
    if (!path) return false;
    const { named, real } = path;
    return this.paths.some(
      (pattern) =>
        pattern.matches(real) ||
        (named !== real && pattern.matches(named)) ||
        ((kind === "delete" || kind === "move") && pattern.isUnder(real)),
    );
  }

  /** The need is not known well enough to tell that this rule does not forbid it. */
  mayForbid({ kind, path, command, implied }: Need): boolean {
    if (this.paths && path) return kind === "search" && this.paths.some((pattern) => pattern.isUnder(path.real));
    if (this.paths) return !implied && FILE_KINDS.has(kind);
    if (!this.commands || kind !== "execute") return false;
    return command === undefined || this.commands.some((pattern) => pattern.command.mayMatch(command));
  }
}
