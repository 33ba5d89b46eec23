import picomatch from "picomatch/posix.js";
import type { Place } from "./place.ts";
import { UNKNOWN } from "./shell-syntax.ts";

/** Its leading `NAME=value` words are matched one by one with a command's assignments, so neither can pose as the other. */
export class CommandPattern {
  readonly command: Wildcard;
  private readonly assignments: Wildcard[];
  private readonly isEverything: boolean;

  constructor(pattern: string) {
    const words = pattern.trim().split(/\s+/);
    const count = [...words, ""].findIndex((word) => !/^[A-Za-z_]\w*=/.test(word));
    this.assignments = words.splice(0, count).map((word) => new Wildcard(word));
    this.command = new Wildcard(words.join(" "));
    this.isEverything = pattern.trim() === "*";
  }

  /** The command has no assignment that the pattern does not name. */
  matchesExactly(command: string, assignments: string[] = []): boolean {
    if (this.isEverything) return true;
    const sameAssignments =
      assignments.length === this.assignments.length &&
      this.assignments.every((wanted, index) => wanted.matches(assignments[index]!));
    return sameAssignments && this.command.matches(command);
  }

  matches(command: string, assignments: string[] = []): boolean {
    return (
      this.command.matches(command) &&
      this.assignments.every((wanted) => assignments.some((given) => wanted.matches(given)))
    );
  }
}

/** `*` is any text, and nothing else is special. A closing ` *` also matches no arguments. */
class Wildcard {
  private readonly pieces: string[];
  private readonly bare?: Wildcard;

  constructor(text: string) {
    this.pieces = text.split("*");
    if (text.endsWith(" *")) this.bare = new Wildcard(text.slice(0, -2));
  }

  matches(command: string): boolean {
    return this.matchesWhole(command) || (this.bare?.matches(command) ?? false);
  }

  /** Whether it could match, once the shell has filled in what we cannot know. */
  mayMatch(command: string): boolean {
    const unknownAt = command.indexOf(UNKNOWN);
    if (unknownAt < 0) return false;
    const [known, head] = [command.slice(0, unknownAt), this.pieces[0]!];
    return head.startsWith(known) || known.startsWith(head);
  }

  private matchesWhole(command: string): boolean {
    const { pieces } = this;
    if (pieces.length === 1) return command === pieces[0];
    if (!command.startsWith(pieces[0]!)) return false;
    let at = pieces[0]!.length;
    for (let index = 1; index < pieces.length - 1; index++) {
      at = command.indexOf(pieces[index]!, at);
      if (at < 0) return false;
      at += pieces[index]!.length;
    }
    return command.length - pieces.at(-1)!.length >= at && command.endsWith(pieces.at(-1)!);
  }
}

/**
 * A glob over absolute paths, dotfiles included. One that forbids reaches further than one that allows: into a folder
 * that it matches, to where a link in its fixed part leads, and, if it starts with `**`, outside the session's directory.
 */
export class PathPattern {
  private readonly bases: string[];
  private readonly rest?: RegExp;
  private readonly coversContents: boolean;
  private readonly forbids: boolean;
  private readonly caseless: boolean;
  private readonly coversBase: boolean = false;

  constructor(pattern: string, place: Place, forbids: boolean) {
    const segments = pattern.replace(/(?<=.)\/+$/, "").split("/");
    const globAt = segments.findIndex((segment) => /[*?[{]/.test(segment));
    const fixed = globAt < 0 ? segments : segments.slice(0, globAt);
    const base = fixed.length > 0 ? fixed.join("/") || "/" : forbids && segments[0] === "**" ? "/" : ".";
    this.forbids = forbids;
    this.caseless = forbids && place.caseless;
    this.coversContents = forbids || pattern.endsWith("/");
    const named = place.absolute(base, place.cwd);
    // An absolute pattern is the user's own spelling of a place, such as /tmp on macOS. A relative one could be a cloned link.
    const bases = forbids || /^[/~]/.test(base) ? [named, place.real(base, place.cwd) ?? named] : [named];
    this.bases = [...new Set(bases)].map((path) => this.fold(path === "/" ? path : `${path}/`));
    if (globAt < 0) return;
    const glob = plainGlob(segments.slice(globAt).join("/"));
    const { source } = picomatch.makeRe(forbids ? glob.normalize() : glob, {
      dot: true,
      fastpaths: false,
      nonegate: true,
    });
    this.rest = new RegExp(
      this.coversContents ? `${source.slice(0, -1)}(?:/.*)?$` : source,
      this.caseless ? "is" : "s",
    );
    this.coversBase = /^\*\*(\/\*\*)*$/.test(glob);
  }

  matches(absolutePath: string): boolean {
    const path = this.fold(absolutePath);
    return this.bases.some((base) => {
      if (path.length === base.length - 1) return base.startsWith(path) && (!this.rest || this.coversBase);
      return path.startsWith(base) && (this.rest ? this.rest.test(path.slice(base.length)) : this.coversContents);
    });
  }

  /** Whether deleting or moving this folder would take a matching path with it. */
  isUnder(folder: string): boolean {
    const prefix = this.fold(folder === "/" ? folder : `${folder}/`);
    return this.bases.some((base) => base !== "/" && base.startsWith(prefix));
  }

  /** Spellings that a file system may take for one name are forbidden together. */
  private fold(path: string): string {
    const composed = this.forbids ? path.normalize() : path;
    return this.caseless ? composed.toLowerCase() : composed;
  }
}

/** Only `*`, `?`, `[]` and `{}` are special in our globs. This escapes what else picomatch would act on. */
export const plainGlob = (glob: string): string =>
  glob.replaceAll(/[()|+@!"]/g, (character, at: number, text: string) =>
    character === "!" && text[at - 1] === "[" && text[at - 2] !== "\\" ? "^" : `\\${character}`,
  );
