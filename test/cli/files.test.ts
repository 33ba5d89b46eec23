import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { tryRead, tryWrite } from "../permissions/support.ts";
import { jsonLines, test } from "../support/sandbox.ts";

const attempt = (box, steps, flags = []) => box.exec(steps, ["--approve-all", ...flags]);

/** The client's answers to the agent's file requests. */
async function answersTo(box, steps, flags = []) {
  const { stdout } = await attempt(box, steps, ["--format", "json", ...flags]);
  return jsonLines(stdout).filter(({ id, method }) => `${id}`.startsWith("fixture-") && !method);
}

const answerTo = async (box, steps, flags) => (await answersTo(box, steps, flags))[0];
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

const WAYS_OUT = {
  "..": "/../project-next-door/secret",
  "a sibling whose name begins alike": "-next-door/secret",
  "a link to a file": "/file-link",
  "a link to a folder": "/folder-link/secret",
  "a new file under a linked folder": "/folder-link/new/file",
  ".. after a link": "/folder-link/../project-next-door/secret",
  "a dangling link": "/dangling",
  "a dangling link with .. in it": "/dangling-up",
};

test("the agent cannot leave its directory in any way", async ({ box }) => {
  const outside = `${box.project}-next-door`;
  const secret = box.write(join(outside, "secret"), "untouched");
  symlinkSync(secret, box.path("file-link"));
  symlinkSync(outside, box.path("folder-link"));
  symlinkSync(join(outside, "planted"), box.path("dangling"));
  symlinkSync("folder-link/../project-next-door/planted", box.path("dangling-up"));
  const tries = Object.entries(WAYS_OUT).flatMap(([way, path]) => [
    [`read by ${way}`, tryRead(box.project + path)],
    [`write by ${way}`, tryWrite(box.project + path)],
  ]);
  const answers = await answersTo(box, tries.map(([, step]) => step).join(" ; "));
  for (const [index, [name]] of tries.entries())
    expect(JSON.stringify(answers[index].error), name).toContain("outside");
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
