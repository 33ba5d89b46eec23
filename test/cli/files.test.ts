import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { jsonLines, test } from "../support/sandbox.ts";

const attempt = (box, steps, flags = []) => box.exec(steps, ["--approve-all", ...flags]);

/** The client's answer to the agent's one file request. */
async function answerTo(box, steps, flags = []) {
  const { stdout } = await attempt(box, steps, ["--format", "json", ...flags]);
  return jsonLines(stdout).find(({ id, method }) => `${id}`.startsWith("fixture-") && !method);
}

const refusalOf = async (box, steps, flags) => JSON.stringify((await answerTo(box, steps, flags)).error);

test("the agent writes and reads files inside its directory, through links that stay inside", async ({ box }) => {
  symlinkSync("new/folder", box.path("link"));
  const steps = `write ${box.path("new/folder/file")} 内容 ; read ${box.path("link/file")}`;
  expect(await attempt(box, steps)).toMatchObject({ code: 0, stdout: "written内容\n" });
  expect(readFileSync(box.path("new/folder/file"), "utf8")).toBe("内容");
});

test("a missing file is -32002 for the agent", async ({ box }) => {
  expect(await answerTo(box, `read ${box.path("missing")}`)).toMatchObject({ error: { code: -32002 } });
});

test("a relative path is refused", async ({ box }) => {
  box.write("notes", "content");
  expect(await refusalOf(box, "read notes")).toContain("must be absolute");
});

test.for([
  { way: "..", path: "/../project-next-door/secret" },
  { way: "a sibling whose name begins alike", path: "-next-door/secret" },
  { way: "a link to a file", path: "/file-link" },
  { way: "a link to a folder", path: "/folder-link/secret" },
  { way: "a new file under a linked folder", path: "/folder-link/new/file" },
  { way: ".. after a link", path: "/folder-link/../project-next-door/secret" },
  { way: "a dangling link", path: "/dangling" },
  { way: "a dangling link with .. in it", path: "/dangling-up" },
])("the agent cannot leave its directory by $way", async ({ path }, { box }) => {
  const outside = `${box.project}-next-door`;
  const secret = box.write(join(outside, "secret"), "untouched");
  symlinkSync(secret, box.path("file-link"));
  symlinkSync(outside, box.path("folder-link"));
  symlinkSync(join(outside, "planted"), box.path("dangling"));
  symlinkSync("folder-link/../project-next-door/planted", box.path("dangling-up"));
  const steps = [`read ${box.project}${path}`, `write ${box.project}${path} changed`];
  for (const step of steps) expect(await refusalOf(box, step)).toContain("outside");
  expect([readdirSync(outside), readFileSync(secret, "utf8")]).toEqual([["secret"], "untouched"]);
});

test("acpbus's own state is out of reach even when it lies inside the session's directory", async ({ box }) => {
  box.writeConfig({});
  const config = join(box.state, "config.json");
  for (const steps of [`read ${config}`, `write ${config} changed`])
    expect(await refusalOf(box, steps, ["--cwd", box.root])).toContain("own state");
  expect(readFileSync(config, "utf8")).toBe("{}");
});

test("a session is confined to its own directory, not to the one it was prompted from", async ({ box }) => {
  const top = box.write("top", "above");
  box.write("sub/deeper/file");
  const beside = box.write("sub/beside", "inside");
  await box.newSession([], { cwd: "sub" });
  expect(await box.say(`read ${beside}`, [], { cwd: "sub/deeper" })).toBe("inside");
  expect(await box.prompt(`read ${top}`, [], { cwd: "sub" })).toMatchObject({ code: 1, stdout: "" });
});
