import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import { confine } from "../../../actors/services/confine.ts";
import { homeAt } from "../../../transport/system/home.ts";
import { placeAt } from "../../../transport/system/place.ts";

let top;
beforeEach(() => {
  top = realpathSync(mkdtempSync(join(tmpdir(), "acpbus-confine-")));
  return () => rmSync(top, { recursive: true, force: true });
});

function layOut(links = {}, base = mkdtempSync(join(top, "tree-"))) {
  for (const folder of ["work/sub", "work/state", "work-too"]) mkdirSync(join(base, folder), { recursive: true });
  for (const [link, target] of Object.entries(links)) symlinkSync(target.replace(/^\//, `${base}/`), join(base, link));
  const home = homeAt(`${base}/work/state`);
  return { base, resolve: async (path, cwd = "work") => confine(placeAt(`${base}/${cwd}`, home), `${base}/${path}`) };
}

test("a file that does not exist yet resolves, in folders that do not either", async () => {
  const { base, resolve } = layOut({ "work/inner": "sub" });
  expect(await resolve("work/inner/new/file")).toBe(`${base}/work/sub/new/file`);
});

test("the session's directory may itself be reached through a link", async () => {
  const { base, resolve } = layOut({ alias: "work" });
  expect(await resolve("alias/file", "alias")).toBe(`${base}/work/file`);
});

test.each([
  ["a sibling whose name begins the same", "work-too/file", "outside"],
  ["a parent", "work/../file", "outside"],
  ["a link that leads out", "work/out/file", "outside"],
  ["the parent of a link that leads out", "work/out/../file", "outside"],
  ["a dangling link that leads out", "work/dangling", "outside"],
  ["a link that leads out, behind a missing folder", "work/missing/../out/file", "outside"],
  ["acpbus's state", "work/state/host.json", "own state"],
  ["a loop of links", "work/loop", "cannot be resolved"],
  ["a loop of links through a missing folder", "work/spiral", "cannot be resolved"],
])("%s is refused", async (_, path, reason) => {
  const { resolve } = layOut({
    "work/out": "/work-too",
    "work/dangling": "../work-too/new",
    "work/loop": "loop",
    "work/spiral": "missing/../spiral",
  });
  await expect(resolve(path)).rejects.toThrow(reason);
});

test("a relative path is refused", () => {
  expect(() => confine(placeAt(top, homeAt(join(top, "state"))), "file")).toThrow("absolute");
});

test("among random links, a path is allowed exactly when the kernel would write it inside the directory", async () => {
  const segment = fc.constantFrom("a", "a", "b", "..", ".", "sub", "work", "work-too");
  const relative = fc.array(segment, { minLength: 1, maxLength: 3 }).map((segments) => segments.join("/"));
  const target = fc.oneof(relative, fc.constantFrom("/work", "/work/sub", "/work-too", "/work-too/new", "/work/a"));
  const places = ["work", "work/sub", "work-too"].flatMap((folder) => [`${folder}/a`, `${folder}/b`]);
  const links = fc.dictionary(fc.constantFrom(...places), target, { minKeys: 2 });
  const paths = fc.array(fc.tuple(relative, fc.constantFrom("", "/file")), { minLength: 12, maxLength: 12 });
  // Deep enough that no chain of `..` that a tree can hold leaves the test's folder.
  const deep = join(top, "d/".repeat(24));
  mkdirSync(deep, { recursive: true });
  const seen = { inside: 0, outside: 0 };
  await fc.assert(
    fc.asyncProperty(links, paths, async (tree, tries) => {
      const { base, resolve } = layOut(tree, mkdtempSync(join(deep, "tree-")));
      for (const path of tries.map((parts) => `work/${parts.join("")}`)) {
        const allowed = await resolve(path).catch(() => undefined);
        const written = whereKernelWrites(`${base}/${path}`);
        if (!written) continue;
        const inside = written.startsWith(`${base}/work/`);
        seen[inside ? "inside" : "outside"]++;
        expect(allowed, path).toBe(inside ? written : undefined);
      }
    }),
    { seed: 1, numRuns: 80 },
  );
  expect(Math.min(seen.inside, seen.outside)).toBeGreaterThan(30);
});

function whereKernelWrites(path) {
  try {
    writeFileSync(path, "");
  } catch {
    // A folder, a loop or a missing parent: nothing can be written there.
    return undefined;
  }
  const real = realpathSync.native(path);
  rmSync(real);
  return real;
}
