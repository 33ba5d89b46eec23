import { execFileSync } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { FileGlobs } from "../../../model/file-globs.ts";
import { FileChanges } from "../../../transport/system/file-changes.ts";

function folderWith(files) {
  const top = realpathSync(mkdtempSync(join(tmpdir(), "acpbus-files-")));
  onTestFinished(() => rmSync(top, { recursive: true, force: true }));
  const path = (name) => join(top, name);
  const write = (name, text = "") => (
    mkdirSync(dirname(path(name)), { recursive: true }),
    writeFileSync(path(name), text)
  );
  for (const [name, text] of Object.entries(files)) write(name, text);

  function watch(glob, under = ".") {
    const [root, errors] = [path(under), []];
    let wake = () => {};
    const changes = new FileChanges({
      root,
      globs: new FileGlobs([glob, "mark*"], root),
      onChange: () => wake(),
      onError: (error) => errors.push(error),
    });
    onTestFinished(() => changes.close());
    let marks = 0;
    /** Events come in order, so all that happened before a new mark has been seen with it. */
    async function seen() {
      const [found, mark] = [[], `mark${marks++}`];
      write(join(under, mark));
      while (!found.some((change) => change.path === mark)) {
        await new Promise((resolve) => (wake = resolve));
        found.push(...changes.take());
      }
      return found.filter((change) => !change.path.startsWith("mark")).map((change) => `${change.kind} ${change.path}`);
    }
    return { changes, errors, seen };
  }
  return { top, path, write, watch };
}

test("files are seen as they are added, changed, saved by rename and deleted, also in new and moved folders", async () => {
  const { path, write, watch } = folderWith({ "p/a.ts": "", "p/b.ts": "", "p/old/c.ts": "", "out/d.ts": "" });
  const { seen } = watch("**/*.ts", "p");
  write("p/a.ts", "1");
  write("p/b.ts.tmp.ts");
  renameSync(path("p/b.ts.tmp.ts"), path("p/b.ts"));
  write("p/new/deep/e.ts");
  write("p/other.md");
  symlinkSync(path("p"), path("p/loop"));
  expect(await seen()).toEqual(["changed a.ts", "changed b.ts", "added new/deep/e.ts"]);
  renameSync(path("p/old"), path("p/moved"));
  rmSync(path("p/a.ts"));
  expect(await seen()).toEqual(["deleted a.ts", "added moved/c.ts", "deleted old/c.ts"]);
  rmSync(path("p/moved"), { recursive: true });
  renameSync(path("out"), path("p/moved"));
  expect(await seen()).toEqual(["deleted moved/c.ts", "added moved/d.ts"]);
  write("p/moved/d.ts", "1");
  write("p/new/deep/e.ts", "1");
  expect(await seen()).toEqual(["changed moved/d.ts", "changed new/deep/e.ts"]);
});

test("ignored folders are not entered, until a rule here, above or in a worktree's repository changes", async () => {
  const { write, watch } = folderWith({
    "w/.git": "gitdir: ../main/.git/worktrees/w\n",
    "main/.git/worktrees/w/commondir": "../..\n",
    "main/.git/info/exclude": "one/\n",
    "w/.gitignore": "\uFEFF/p/two\r\n",
    "w/p/.gitignore": "three\n",
    ...Object.fromEntries(["one", "two", "three"].map((name) => [`w/p/${name}/a.ts`, ""])),
  });
  const { changes, seen } = watch("**/*.ts", "w/p");
  expect(changes.size).toEqual({ files: 0, folders: 1 });
  for (const [file, name] of [
    ["main/.git/info/exclude", "one"],
    ["w/.gitignore", "two"],
    ["w/p/.gitignore", "three"],
  ]) {
    write(file);
    write(`w/p/${name}/a.ts`, "1");
    expect(await seen()).toEqual([`added ${name}/a.ts`]);
    // The folder may have been entered in the middle of that write, whose end is then a change of its own.
    await seen();
  }
  write("w/p/one/a.ts", "2");
  write("w/p/.gitignore", "one\n");
  expect(await seen()).toEqual([]);
  expect(changes.size.folders).toBe(3);
});

test("what is watched is what git does not ignore", async () => {
  const files = ["x", "y.log", "X", "a/x", "a/y.log", "a/b/x", "a/b/y.log", "a/[b]/x", "b/x"];
  const { top, write, watch } = folderWith(Object.fromEntries(files.map((file) => [file, ""])));
  const git = (...args) => execFileSync("git", args, { cwd: top, env: { PATH: process.env.PATH }, encoding: "utf8" });
  git("init", "-q");
  const pattern = fc.constantFrom("x", "/x", "*.log", "b/", "/b", "a/b", "a/*", "**/b/x", "b/**", "*", "*/", "\\[b\\]");
  const rules = fc.array(
    fc.tuple(fc.constantFrom("", "!"), pattern).map((parts) => parts.join("")),
    { maxLength: 3 },
  );
  const sources = [".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"];
  await fc.assert(
    fc.asyncProperty(fc.tuple(rules, rules, rules, rules), async (texts) => {
      sources.forEach((source, index) => write(source, [...texts[index], "!mark*"].join("\n")));
      const { changes, seen } = watch("**/{x,X,y.log}");
      for (const file of files) write(file);
      const listed = git("ls-files", "-z", "--others", "--exclude-standard").split("\0");
      expect(await seen()).toEqual(listed.filter((file) => files.includes(file)).map((file) => `changed ${file}`));
      changes.close();
      rmSync(join(top, "mark0"));
    }),
    { seed: 8, numRuns: 30, examples: [[[[], ["b/", "\\[b\\]"], ["!b/", "!\\[b\\]"], []]]] },
  );
});

test("a change is found although the kernel dropped its event", async () => {
  const { path, write, watch } = folderWith({ a: "", b: "" });
  const { seen } = watch("**/*.ts");
  for (let event = 0; event < 17_000; event++) utimesSync(path("ab"[event % 2]), 1, 1);
  write("new/a.ts");
  expect(await seen()).toEqual(["added new/a.ts"]);
});

test("it is an error when the watched folder goes", async () => {
  const { path, watch } = folderWith({ "p/a": "" });
  const { errors } = watch("**", "p");
  rmSync(path("p"), { recursive: true });
  await expect.poll(() => errors[0]?.message).toContain("it is gone");
});
