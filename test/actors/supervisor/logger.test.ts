import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { beforeEach, expect, test, vi } from "vitest";
import { openLogger } from "../../../actors/supervisor/logger.ts";

const maxBytes = 2000;

let path;
beforeEach(() => {
  vi.stubEnv("ACPBUS_LOG_LEVEL", "info");
  const root = mkdtempSync(join(tmpdir(), "acpbus-logger-"));
  path = join(root, "logs", "supervisor.log");
  return () => rmSync(root, { recursive: true, force: true });
});

async function write(log, from, to) {
  for (let number = from; number < to; number++) {
    log.info({ number }, "é".repeat(40));
    if (number % 25 === 0) await setImmediate();
  }
}

const numbersIn = (file) =>
  readFileSync(file, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line).number);

test("the log stays within its cap, in two private files that hold the latest lines with no gap", async () => {
  await write(openLogger(path, { maxBytes }), 0, 200);
  expect(readdirSync(dirname(path))).toEqual(["supervisor.log", "supervisor.log.1"]);
  for (const file of [path, `${path}.1`]) {
    expect(statSync(file).size).toBeLessThanOrEqual(maxBytes);
    expect(statSync(file).mode & 0o777).toBe(0o600);
  }
  const kept = [`${path}.1`, path].flatMap(numbersIn);
  expect(kept).toEqual(kept.map((_, index) => 200 - kept.length + index));
});

test("what earlier runs wrote counts towards the cap", async () => {
  for (let run = 0; run < 5; run++) {
    await write(openLogger(path, { maxBytes }), 0, 8);
    expect(statSync(path).size).toBeLessThanOrEqual(maxBytes);
  }
});

test("logging comes back after the file is removed", async () => {
  const log = openLogger(path, { maxBytes });
  rmSync(path);
  await write(log, 0, 30);
  expect(numbersIn(path).at(-1)).toBe(29);
});
