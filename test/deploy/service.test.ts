// Runs the commands of the systemd unit as plain processes.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";
import { repoRoot } from "../support/tools.ts";
import { installPrograms } from "./host.ts";

const unit = readFileSync(join(repoRoot, "deploy", "acpbus.service"), "utf8");
const setting = (name) => new RegExp(`^${name}=-?(.*)`, "m").exec(unit)[1].split(" ");

test("the unit's stop lets a running turn finish, and the supervisor then exits 0", async ({ box }) => {
  installPrograms(box);
  const supervisor = box.spawn(setting("ExecStart"));
  await expect.poll(async () => (await box.supervisor()).status).toBe("running");
  await box.newSession();
  const turn = box.prompt(`${box.mark("busy")} ; ${box.gate()} ; echo done`);
  await box.marked("busy");
  const stop = box.spawn(setting("ExecStop"));
  await expect.poll(() => stop.output.stderr).toContain("draining");
  box.open();
  expect(await succeeded(turn)).toBe("done\n");
  expect([(await stop).code, (await supervisor).code]).toEqual([0, 0]);
});

test("systemd waits longer than the drain does", () => {
  expect(Number(setting("TimeoutStopSec")[0])).toBeGreaterThan(Number(setting("ExecStop").at(-1)));
});
