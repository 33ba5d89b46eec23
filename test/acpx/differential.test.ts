import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { hasTerminal } from "../support/sandbox.ts";
import { repoRoot } from "../support/tools.ts";
import { ADDED_CAPABILITIES, ADDED_KEYS, PROBES } from "./differences.ts";
import { observe } from "./observe.ts";
import { playBoth } from "./play.ts";
import { isLive } from "./recorded.ts";
import { FILES, SCENES } from "./script.ts";

// acpx spends much of its time asleep, so its scenes overlap. Each then takes longer than it would alone.
const overlapping = { concurrent: isLive, timeout: 300_000 };

test.for(Object.keys(SCENES))("acpx and acpbus agree on %s", overlapping, async (scene, { expect }) => {
  const { acpx, acpbus } = await playBoth(`scene ${scene}`, (stage) => playScene(stage, SCENES[scene]));
  expect(acpbus).toHaveLength(acpx.length);
  for (const [index, theirs] of acpx.entries())
    expect.soft(withoutAddedKeys(acpbus[index]), theirs.line).toEqual(theirs);
});

test.for(PROBES)("each declared difference in $about really occurs", overlapping, async (probe, { expect, skip }) => {
  skip("terminal-questions" in probe.differences && !hasTerminal);
  const { acpx, acpbus } = await playBoth(`probe ${probe.about}`, probe.play);
  expect(Object.keys(acpbus).sort()).toEqual(Object.keys(probe.differences).sort());
  for (const [id, declared] of Object.entries(probe.differences)) {
    expect.soft({ acpx: acpx[id], acpbus: acpbus[id] }, id).toEqual(declared);
    expect.soft(acpbus[id], id).not.toEqual(acpx[id]);
  }
});

test("the migration guide has exactly one row for each declared difference, with its reason", ({ expect }) => {
  const guide = readFileSync(join(repoRoot, "docs/migrating-from-acpx.md"), "utf8");
  const [, , ...rows] = guide.split("## Differences")[1].match(/^\|.*\|$/gm);
  const cells = rows.map((row) => row.slice(2, -2).split(" | "));
  const declared = PROBES.flatMap(({ differences }) => Object.keys(differences).map((id) => `\`${id}\``));
  expect(cells.map(([id]) => id).sort()).toEqual(declared.sort());
  expect(declared).toEqual([...new Set(declared)]);
  expect(cells.filter((row) => row.filter(Boolean).length !== 4)).toEqual([]);
});

async function playScene(stage, steps) {
  for (const [file, content] of Object.entries(FILES)) stage.write(file, content);
  const seen = [];
  for (const step of steps) {
    if (step.until) await stage.until(step.until);
    else if (step.startsWith("~")) await stage.sh(step.slice(1));
    else seen.push({ line: step, ...observe(stage, step, await stage.sh(step)) });
  }
  return seen;
}

function withoutAddedKeys(seen) {
  const added = Object.entries(ADDED_KEYS).find(([command]) => seen.line.includes(command))?.[1];
  const isShared = (path) => !added?.test(path) && !ADDED_CAPABILITIES.test(path);
  return seen.json ? { ...seen, json: seen.json.map((paths) => paths.filter(isShared)) } : seen;
}
