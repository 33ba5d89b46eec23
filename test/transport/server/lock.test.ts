import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { repoRoot } from "../../support/tools.ts";

const CONTENDER = `
  import { lockCurrentDirectory } from "./transport/server/lock.ts";
  process.on("message", async () => process.send(await lockCurrentDirectory()));
  process.send("ready");
`;

let root;
let folder;

beforeAll(async () => {
  root = mkdtempSync(join(tmpdir(), "acpbus-lock-"));
  const stdin = { contents: CONTENDER, resolveDir: repoRoot };
  await build({ stdin, bundle: true, platform: "node", outfile: join(root, "contender.cjs"), logLevel: "error" });
  return () => rmSync(root, { recursive: true, force: true });
});

beforeEach(() => void (folder = mkdtempSync(join(root, "run-"))));

async function contender() {
  const stdio = ["ignore", "inherit", "inherit", "ipc"];
  const child = spawn(process.execPath, [join(root, "contender.cjs")], { cwd: folder, stdio });
  const exited = once(child, "exit");
  const kill = () => (child.kill("SIGKILL"), exited);
  onTestFinished(kill);
  await once(child, "message");
  return {
    child,
    kill,
    async tryLock() {
      child.send("go");
      return Promise.race([once(child, "message").then(([won]) => won), exited.then(() => false)]);
    },
  };
}

const contenders = (count) => Promise.all(Array.from({ length: count }, contender));

async function race(racers) {
  const won = await Promise.all(racers.map((racer) => racer.tryLock()));
  return racers.filter((_, index) => won[index]);
}

test("each race for a killed holder's lock has one winner, and old locks are cleared away", async () => {
  let racers = await contenders(10);
  while (racers.length > 0) {
    const winners = await race(racers);
    expect(winners).toHaveLength(1);
    racers = racers.filter((racer) => racer !== winners[0]);
    expect(await race(racers)).toEqual([]);
    await winners[0].kill();
  }
  expect(readdirSync(folder)).toHaveLength(1);
});

test("kills in the middle of a race never leave two holders, or the lock out of reach", async () => {
  let [holder, ...racers] = await contenders(12);
  await holder.tryLock();
  while (racers.length > 1) {
    const doomed = racers.shift();
    const [early] = await Promise.all([race(racers), doomed.tryLock(), holder.kill(), doomed.kill()]);
    const winners = [...early, ...(await race(racers.filter((racer) => !early.includes(racer))))];
    expect(winners).toHaveLength(1);
    [holder] = winners;
    racers = racers.filter((racer) => racer !== holder);
  }
});

test("a holder that is suspended keeps the lock", async () => {
  const [holder, other] = await contenders(2);
  await holder.tryLock();
  holder.child.kill("SIGSTOP");
  expect(await other.tryLock()).toBe(false);
});

test("a plain file from a restored backup does not block the lock", async () => {
  writeFileSync(join(folder, "lock.7"), "");
  expect(await (await contender()).tryLock()).toBe(true);
});

test("a folder whose path is too long for a socket can be locked", async () => {
  folder = join(folder, "deep".repeat(50));
  mkdirSync(folder);
  expect(await race(await contenders(2))).toHaveLength(1);
});
