// A real folder tree, and the engine as it decides there.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { Engine } from "../../../model/rules/engine.ts";
import { homeAt } from "../../../transport/system/home.ts";
import { placeAt } from "../../../transport/system/place.ts";

export class Tree {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "acpbus-rules-")));
  readonly project = join(this.root, "project");
  readonly home = join(this.root, "home");
  readonly state = join(this.home, ".acpbus");

  /** Names are relative to the project. */
  constructor({ folders = [], files = [], links = {} } = {}) {
    for (const folder of [".", this.state, ...folders, ...files.map(dirname)])
      mkdirSync(this.path(folder), { recursive: true });
    for (const file of files) writeFileSync(this.path(file), "");
    for (const [link, target] of Object.entries<string>(links)) symlinkSync(target, this.path(link));
  }

  path(name: string): string {
    return resolve(this.project, name);
  }

  place(cwd = ".") {
    return placeAt(this.path(cwd), homeAt(this.state), this.home);
  }

  /** `policy` may be just its rules. */
  engine(policy, mode = "approve-reads", place = this.place()) {
    const permissions = { mode, nonInteractive: "deny", policy: Array.isArray(policy) ? { rules: policy } : policy };
    const engine = new Engine(permissions, place);
    const decide = (action) => engine.decide({ title: "Tool", ...action });
    return {
      decide,
      files: (kind, ...paths) => decide({ kind, paths }).verdict,
      line: (command, cwd?) => decide({ kind: "execute", command, cwd }).verdict,
    };
  }

  remove(): void {
    rmSync(this.root, { recursive: true, force: true });
  }
}
