import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import ignore, { type Ignore } from "ignore";
import { MIB } from "../../model/limits.ts";

export const IGNORE_FILE = ".gitignore";
/** git passes over a larger one too. */
const MAX_IGNORE_BYTES = 100 * MIB;

const matcher = () => ignore({ ignoreCase: false, allowRelativePaths: true });
const withSlash = (folder: string) => join(folder, "/");

/** What git ignores in one folder. All paths are absolute. */
export class IgnoreRules {
  /** The nearest file first: the first that speaks of a path decides. */
  private readonly layers: { prefix: string; patterns: Ignore }[];

  constructor(layers: IgnoreRules["layers"] = []) {
    this.layers = layers;
  }

  /** The rules that reach `folder` from above, and the files that they are read from, present or not. */
  static above(folder: string): { rules: IgnoreRules; files: string[] } {
    const parents: string[] = [];
    let top = folder;
    while (!existsSync(join(top, ".git"))) {
      if (top === dirname(top)) return { rules: new IgnoreRules(), files: [] };
      parents.unshift((top = dirname(top)));
    }
    const exclude = join(gitDirectory(top), "info", "exclude");
    return {
      rules: parents.reduce((rules, parent) => rules.inside(parent), new IgnoreRules().plus(exclude, top)),
      files: [exclude, ...parents.map((parent) => join(parent, IGNORE_FILE))],
    };
  }

  /** The rules for what is in a folder that is entered. */
  inside(folder: string, hasIgnoreFile = true): IgnoreRules {
    // A nearer file can let in a folder that a farther one ignores, and that one must then not ignore all its contents.
    const layers = this.layers.map(({ prefix, patterns }) => {
      const path = withSlash(folder).slice(prefix.length);
      if (path === "" || !patterns.ignores(path)) return { prefix, patterns };
      return {
        prefix,
        patterns: matcher()
          .add(patterns)
          .add([`!/${path.replaceAll(/[\\*?[\]]/g, "\\$&")}`]),
      };
    });
    const rules = new IgnoreRules(layers);
    return hasIgnoreFile ? rules.plus(join(folder, IGNORE_FILE), folder) : rules;
  }

  /** A folder's path ends with a slash. */
  ignores(path: string): boolean {
    for (const { prefix, patterns } of this.layers) {
      const { ignored, unignored } = patterns.test(path.slice(prefix.length));
      if (ignored || unignored) return ignored;
    }
    return false;
  }

  private plus(file: string, folder: string): IgnoreRules {
    const text = textOf(file);
    return text
      ? new IgnoreRules([{ prefix: withSlash(folder), patterns: matcher().add(text) }, ...this.layers])
      : this;
  }
}

/** In a worktree or a submodule `.git` is a file that says where it is. */
function gitDirectory(top: string): string {
  const own = resolve(top, /^gitdir: (.+)/.exec(textOf(join(top, ".git")))?.[1] ?? ".git");
  return resolve(own, textOf(join(own, "commondir")).trim());
}

function textOf(file: string): string {
  try {
    const stats = statSync(file);
    return stats.isFile() && stats.size <= MAX_IGNORE_BYTES ? new TextDecoder().decode(readFileSync(file)) : "";
  } catch {
    // As for git, one that is missing or cannot be read has no rules.
    return "";
  }
}
