import picomatch from "picomatch/posix.js";
import { usageError } from "./errors.ts";
import { plainGlob } from "./rules/patterns.ts";
import { isWithin } from "./rules/place.ts";

/** Which files are wanted, by their paths from the watched folder. A pattern that starts with `!` takes some out. */
export class FileGlobs {
  readonly matches: (path: string) => boolean;
  private readonly reaches: { base: string; depth: number }[];
  private readonly excludesFolder: (path: string) => boolean;

  constructor(patterns: string[], root: string) {
    const isExclusion = (pattern: string) => pattern.startsWith("!");
    const wanted = patterns.filter((pattern) => !isExclusion(pattern)).flatMap((pattern) => globsOf(pattern, root));
    const excluded = patterns.filter(isExclusion).flatMap((pattern) => globsOf(pattern.slice(1), root));
    if (wanted.length === 0)
      throw usageError("Say which files to watch.", "Quote the pattern, as in --glob 'src/**/*.ts'.");
    const matcher = (globs: string[]) => {
      const test = picomatch(globs.map(plainGlob), { dot: true, fastpaths: false, nonegate: true, flags: "s" });
      return (path: string) => test(path);
    };
    const [includes, excludes] = [matcher(wanted), matcher(excluded)];
    this.matches = (path) => includes(path) && !excludes(path);
    this.excludesFolder = matcher(excluded.filter((glob) => glob.endsWith("/**")));
    this.reaches = wanted.map((glob) => ({
      base: glob.slice(0, glob.search(/[*?[{\\]|$/)).replace(/\/?[^/]*$/, ""),
      depth: glob.includes("**") ? Infinity : glob.split("/").length,
    }));
  }

  /** Whether a wanted file could be anywhere in this folder. */
  leadsInto(folder: string): boolean {
    const isOnTheWay = ({ base, depth }: FileGlobs["reaches"][number]) =>
      (base === "" || isWithin(base, folder) || isWithin(folder, base)) && folder.split("/").length < depth;
    return this.reaches.some(isOnTheWay) && !this.excludesFolder(folder);
  }
}

/** A plain path may name a folder, and then means all that is in it. */
function globsOf(pattern: string, root: string): string[] {
  if (pattern.trim() === "") throw usageError("--glob must not be empty.");
  const local = isWithin(root, pattern) ? pattern.slice(root.length).replace(/^\//, "") : pattern;
  const segments = local.split("/").filter((segment) => segment !== "." && segment !== "");
  if (local.startsWith("/") || segments.includes(".."))
    throw usageError(`--glob ${pattern} leads out of ${root}.`, "Watch from a folder above, with --cwd.");
  const glob = segments.join("/");
  if (glob === "") return ["**"];
  return /[*?]/.test(glob) && !pattern.endsWith("/") ? [glob] : [glob, `${glob}/**`];
}
