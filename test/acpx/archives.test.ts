import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parsed } from "../features/support.ts";
import { jsonError, succeeded } from "../support/sandbox.ts";
import { test } from "./acpx.ts";

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

async function exportOne(box) {
  await box.newSession();
  await box.say("remember teal ; echo noted");
  await succeeded(box.run(["sessions", "export", "--output", "out.json"]));
  return readJson(box.path("out.json"));
}

test("an archive of acpx's opens here, and the conversation continues", async ({ box, acpx }) => {
  await succeeded(acpx(["--model", "large", "sessions", "new", "--name", "work"]));
  await succeeded(acpx(["prompt", "-s", "work", "remember teal ; think hm ; ask read ; echo noted"]));
  await succeeded(acpx(["sessions", "close", "work"]));
  await succeeded(acpx(["sessions", "export", "work", "--output", "out.json"]));

  expect(await box.json(["sessions", "import", "out.json"])).toMatchObject({ cwd: box.project });
  const { entries } = await box.json(["sessions", "read", "work"]);
  expect(entries).toMatchObject([
    { role: "user", textPreview: "remember teal ; think hm ; ask read ; echo noted" },
    { role: "assistant", textPreview: expect.stringContaining("noted") },
  ]);
  expect(await box.say("recall ; settings", ["-s", "work"])).toBe("tealdefault/large");
});

test("an archive of a live session of ours opens in acpx, and the conversation continues", async ({ box, acpx }) => {
  await exportOne(box);
  expect(statSync(box.path("out.json")).mode & 0o777).toBe(0o600);

  await succeeded(acpx(["sessions", "import", "out.json"]));
  const { entries } = await parsed(acpx(["--format", "json", "sessions", "read"]));
  expect(entries.map(({ textPreview }) => textPreview)).toEqual(["remember teal ; echo noted", "noted"]);
  expect(await succeeded(acpx(["--format", "quiet", "prompt", "recall"]))).toBe("teal\n");
});

test("an archive moves to another directory with its history and times", async ({ box }) => {
  await exportOne(box);
  const before = await box.json(["sessions", "read"]);
  await succeeded(box.run(["sessions", "close"]));
  await succeeded(box.run(["sessions", "prune"]));
  box.write("elsewhere/.keep");

  const archive = box.path("out.json");
  await succeeded(box.acpbus(["sessions", "import", archive, "--cwd", "elsewhere", "--name", "moved"]));
  const { entries } = await box.json(["sessions", "read", "moved"], { cwd: "elsewhere" });
  expect(entries.map(({ textPreview }) => textPreview)).toEqual(before.entries.map(({ textPreview }) => textPreview));
  expect(entries[0].timestamp).toBe(before.entries[0].timestamp);
  expect(await box.say("recall ; cwd", ["-s", "moved"], { cwd: "elsewhere" })).toBe(`teal${box.path("elsewhere")}`);
});

test("an import that cannot be done exits 2, says why and stores nothing", async ({ box }) => {
  const archive = await exportOne(box);
  const other = structuredClone(archive);
  other.session.state.acp_session_id = "another";
  const detailOf = async (content, agent = ["--agent", box.agent]) => {
    box.write("in.json", typeof content === "string" ? content : JSON.stringify(content));
    const result = await box.acpbus(["--format", "json", ...agent, "sessions", "import", "in.json"]);
    expect(result.code).toBe(2);
    return jsonError(result).data.detailCode;
  };
  expect(await detailOf(archive)).toBe("session-provider-exists");
  expect(await detailOf(other)).toBe("session-scope-exists");
  expect(await detailOf(other, ["demo"])).toBe("agent-mismatch");
  expect(await detailOf({ ...other, format_version: 2 })).toBe("unsupported-format-version");
  expect(await detailOf(JSON.stringify(other).slice(0, -20))).toBe("invalid-archive");
  expect(await detailOf({ ...other, session: { ...other.session, state: {} } })).toBe("invalid-archive");
  expect(await box.run(["sessions", "import", "missing.json"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no such file"),
  });
  expect(await box.json(["sessions", "list", "--local"])).toHaveLength(1);
});

test("an imported conversation that the agent does not have exits 4", async ({ box }) => {
  const archive = await exportOne(box);
  archive.session.state.acp_session_id = "from-another-machine";
  await box.json(["sessions", "import", box.write("in.json", JSON.stringify(archive)), "--name", "copy"]);
  expect(await box.prompt("recall", ["-s", "copy"])).toMatchObject({
    code: 4,
    stderr: expect.stringContaining("SESSION_RESUME_REQUIRED"),
  });
});

test("a session in the middle of a turn is not exported", async ({ box }) => {
  await box.newSession();
  await box.occupy();
  const result = await box.run(["--format", "json", "sessions", "export", "--output", "out.json"]);
  expect([result.code, jsonError(result).data.detailCode]).toEqual([2, "session-locked"]);
  expect(existsSync(join(box.project, "out.json"))).toBe(false);
});
