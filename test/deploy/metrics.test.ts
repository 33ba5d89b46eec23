import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { freePort } from "../support/free-port.ts";
import { lines, succeeded, test } from "../support/sandbox.ts";
import { repoRoot } from "../support/tools.ts";

function samplesOf(text) {
  const samples = lines(text).filter((line) => !line.startsWith("#"));
  return Object.fromEntries(samples.map((line) => line.split(" ")).map(([name, value]) => [name, Number(value)]));
}

test("/metrics and `supervisor metrics` both count the turns that ran", async ({ box }) => {
  const address = `127.0.0.1:${await freePort()}`;
  box.writeConfig({ metrics: address, maxAgents: 3 });
  await succeeded(box.acpbus(["demo", "sessions", "new"]));
  for (const text of ["echo one", "echo two"]) await succeeded(box.acpbus(["demo", text]));
  expect((await box.acpbus(["demo", "fail"])).code).toBe(1);

  const response = await fetch(`http://${address}/metrics`);
  expect(response.headers.get("content-type")).toContain("text/plain; version=0.0.4");
  const texts = [await response.text(), await succeeded(box.acpbus(["supervisor", "metrics"]))];
  const [served, printed] = texts.map(samplesOf);
  expect(Object.keys(printed)).toEqual(Object.keys(served));
  for (const samples of [served, printed]) {
    expect(samples).toMatchObject({
      'acpbus_turns_total{status="completed"}': 2,
      'acpbus_turns_total{status="failed"}': 1,
      'acpbus_turn_duration_seconds_bucket{le="+Inf"}': 3,
      acpbus_turn_duration_seconds_count: 3,
      acpbus_agent_starts_total: 1,
      acpbus_farm_connected: 0,
      acpbus_sessions_owned: 1,
      acpbus_slots: 3,
    });
    expect(samples.acpbus_tokens_total).toBeGreaterThan(0);
  }
  expect((await fetch(`http://${address}/`)).status).toBe(404);

  const manual = readFileSync(join(repoRoot, "docs", "operating.md"), "utf8");
  for (const [, name] of texts[0].matchAll(/^# TYPE (\w+)/gm)) expect(manual).toContain(name);
});
