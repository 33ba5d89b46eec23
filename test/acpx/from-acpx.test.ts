import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect } from "vitest";
import { filesUnder, parsed, standIn } from "../features/support.ts";
import { lines, Sandbox, succeeded, test } from "../support/sandbox.ts";
import { acpxCommand, compileCache, endAcpx } from "./acpx.ts";

// acpx writes one folder, for real: an open session with two turns, and a closed one named "old".
let source;
let openId;

beforeAll(async () => {
  source = new Sandbox();
  source.command = acpxCommand;
  Object.assign(source.env, compileCache);
  await source.newSession(["--name", "old"]);
  await succeeded(source.run(["sessions", "close", "old"]));
  openId = await source.newSession();
  await source.say("remember teal ; echo first");
  await source.say("echo second");
  await endAcpx(source);
  return () => source.dispose();
});

/** Gives the sandbox its own copy of what acpx and the agent stored. */
function moveIn(box) {
  const folder = join(box.home, ".acpx/sessions");
  mkdirSync(folder, { recursive: true });
  for (const [file, content] of Object.entries(filesUnder(join(source.home, ".acpx/sessions"))))
    writeFileSync(join(folder, file), content.replaceAll(source.root, box.root), "latin1");
  cpSync(source.env.FIXTURE_STATE, box.env.FIXTURE_STATE, { recursive: true });
  return { folder, record: join(folder, `${openId}.json`), log: join(folder, `${openId}.stream.ndjson`) };
}

const importAll = (box, ...rest) => box.acpbus(["--format", "json", "sessions", "import", "--from-acpx", ...rest]);
const conversation = async (box) => lines(await succeeded(box.run(["--format", "quiet", "sessions", "read"])));
const BOTH_TURNS = ["remember teal ; echo first", "first", "echo second", "second"];

test("every session comes over once, its conversation continues, and acpx's folder is unchanged", async ({ box }) => {
  const { folder } = moveIn(box);
  const before = filesUnder(folder);
  expect(await parsed(importAll(box))).toMatchObject({ imported: 2, skipped: 0, failed: 0 });
  expect(await conversation(box)).toEqual(BOTH_TURNS);
  expect(await box.json(["sessions", "show", "old"])).toMatchObject({ closed: true });
  expect(await box.say("recall")).toBe("teal");
  expect((await box.status()).usage).toMatchObject({ turns: 3, tokens: { totalTokens: 45 } });

  expect(await parsed(importAll(box))).toMatchObject({ imported: 0, skipped: 2, failed: 0 });
  expect(await conversation(box)).toEqual([...BOTH_TURNS, "recall", "teal"]);
  expect(filesUnder(folder)).toEqual(before);
});

test("rotated logs are read oldest first, and a torn last line is passed over", async ({ box }) => {
  const { log } = moveIn(box);
  const all = lines(readFileSync(log, "utf8"));
  const [first, second] = ["first", "second"].map((text) => all.findIndex((line) => line.includes(`"${text}"`)));
  writeFileSync(log.replace(".ndjson", ".2.ndjson"), `${all.slice(0, first).join("\n")}\n`);
  writeFileSync(log.replace(".ndjson", ".1.ndjson"), `${all.slice(first, second).join("\n")}\n`);
  writeFileSync(log, `${all.slice(second).join("\n")}\n{"jsonrpc":"2.0","meth`);
  await succeeded(importAll(box));
  expect(await conversation(box)).toEqual(BOTH_TURNS);
});

test.for([
  { what: "is missing", damage: (log) => rmSync(log) },
  {
    what: "has lost its oldest part",
    damage(log) {
      const all = lines(readFileSync(log, "utf8"));
      writeFileSync(log, `${all.slice(all.findIndex((line) => line.includes("echo second"))).join("\n")}\n`);
    },
  },
])("where the log $what, the history comes from the record", async ({ damage }, { box }) => {
  damage(moveIn(box).log);
  await succeeded(importAll(box));
  expect(await conversation(box)).toEqual(BOTH_TURNS);
});

test("a broken record is named and exits 1, and the rest still come over", async ({ box }) => {
  const { folder, record } = moveIn(box);
  writeFileSync(join(folder, "cut.json"), readFileSync(record, "utf8").slice(0, 100));
  writeFileSync(join(folder, "foreign.json"), "{}");
  const { code, stdout } = await box.acpbus(["sessions", "import", "--from-acpx", folder]);
  expect(code).toBe(1);
  expect(stdout).toMatch(/^failed\tcut\.json\t.+\nfailed\tforeign\.json\t.+/);
  expect(stdout).toContain("2 imported, 0 already here, 2 failed");
});

test("an open session of ours keeps its place, and acpx's comes over under another name", async ({ box }) => {
  moveIn(box);
  await box.newSession();
  const { name } = (await parsed(importAll(box))).sessions.find(({ renamed }) => renamed);
  expect(await box.say("recall")).toBe("(nothing)");
  expect(await box.say("recall", ["-s", name])).toBe("teal");
});

test("a session of acpx's codex adapter is found under our codex", async ({ box }) => {
  const { record } = moveIn(box);
  const argv = ["npx", "-y", "@agentclientprotocol/codex-acp@^1.1.5"];
  const stored = JSON.parse(readFileSync(record, "utf8"));
  writeFileSync(record, JSON.stringify({ ...stored, agent_command: argv.join(" "), agent_argv: argv }));
  standIn(box, "codex-acp");
  await succeeded(importAll(box));
  expect(await succeeded(box.acpbus(["--format", "quiet", "codex", "recall"]))).toBe("teal\n");
});

test("a missing session points to the import only where that would help", async ({ box }) => {
  const hints = async (...args) => (await box.run(args)).stderr.includes("acpbus sessions import --from-acpx");
  expect(await importAll(box)).toMatchObject({ code: 2, stdout: expect.stringContaining("not-found") });
  expect(await hints("prompt", "hi")).toBe(false);
  moveIn(box);
  expect(await hints("prompt", "hi")).toBe(true);
  expect(await hints("sessions", "show")).toBe(true);
  expect(await hints("prompt", "-s", "old", "hi")).toBe(false);
  await succeeded(importAll(box));
  await succeeded(box.run(["sessions", "close"]));
  expect(await hints("prompt", "hi")).toBe(false);
});
