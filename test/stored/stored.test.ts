import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { jsonLines, test } from "../support/sandbox.ts";

const releases = readdirSync(import.meta.dirname).filter((name) => /^\d/.test(name));

test.for(releases)("a store and an archive from %s open whole", async (release, { box }) => {
  const saved = (name) => join(import.meta.dirname, release, name);
  const read = async (args, cwd = "/") => {
    const result = await box.acpbus(["--format", "json", ...args], { cwd });
    expect(result, result.stdout).toMatchObject({ code: 0, stderr: "" });
    return jsonLines(result.stdout);
  };
  mkdirSync(box.state, { mode: 0o700 });
  expect(await box.spawn(["tar", "-xzf", saved("store.tgz"), "-C", box.state])).toMatchObject({ code: 0 });

  const readings = JSON.parse(readFileSync(saved("read.json"), "utf8").replaceAll("<flows>", join(box.state, "flows")));
  for (const { args, lines } of readings) expect(await read(args)).toMatchObject(lines);

  const [{ args, lines }] = readings;
  await read(["demo", "sessions", "delete", "notes", "--local"]);
  await read(["demo", "sessions", "import", saved("archive.json"), "--cwd", box.project], ".");
  const texts = ([{ entries }]) => entries.map(({ role, textPreview }) => [role, textPreview]);
  expect(texts(await read(args, "."))).toEqual(texts(lines));
});

test("a backup, restored in another folder, has the history and runs the queue", async ({ box }) => {
  await box.newSession();
  await box.say("remember plums");
  await box.occupy();
  const queued = await box.enqueue(`${box.mark("queued")} ; recall`);
  await box.stopSupervisor();

  const restored = join(box.root, "restored");
  const backUp = 'tar -czf acpbus.tgz -C "$1" --exclude=./cache --exclude=./run --exclude=./logs .';
  const restore = 'mkdir -m 700 "$2" && tar -xzf acpbus.tgz -C "$2"';
  const script = `${backUp} && rm -r "$1" && ${restore}`;
  expect(await box.spawn(["sh", "-c", script, "sh", box.state, restored])).toMatchObject({ code: 0 });
  box.env.ACPBUS_HOME = restored;

  expect(await box.wait(queued)).toMatchObject({ code: 0, stdout: expect.stringContaining("plums") });
  expect(box.ledger()).toEqual(["busy", "queued"]);
  expect((await box.run(["sessions", "history"])).stdout).toContain("remember plums");
});
