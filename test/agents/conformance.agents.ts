// Every profile on every real adapter. docs/conformance.md holds the expected results, so that it stays true.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BUILT_IN_PROFILES } from "../../conformance/catalogue.ts";
import { repoRoot } from "../support/tools.ts";
import { selectAdapters } from "./adapters.ts";
import { openWorkspace } from "./workspace.ts";

const adapters = selectAdapters(process.env.TESTED_ADAPTERS?.split(",") ?? []);
// Each case starts the adapter anew, and a command has a time limit.
const CASES_PER_COMMAND = 7;
const TEST_TIMEOUT_MS = 900_000;

const rows = readFileSync(join(repoRoot, "docs", "conformance.md"), "utf8")
  .split("## Measured results")[1]
  .split("\n")
  .map((line) => line.split("|").map((cell) => cell.replaceAll(/[`*]/g, "").trim()));

for (const adapter of adapters) {
  test(`${adapter.name} has the conformance results that the docs give`, { timeout: TEST_TIMEOUT_MS }, async () => {
    const { acpbus } = await openWorkspace(adapter);
    await acpbus("supervisor", "stop");
    const column = rows.find(([, first]) => first === "Profile").indexOf(adapter.name);
    const failures = [];
    for (const { id, required_cases: ids } of BUILT_IN_PROFILES) {
      const results = [];
      for (let first = 0; first < ids.length; first += CASES_PER_COMMAND) {
        const cases = ids.slice(first, first + CASES_PER_COMMAND).flatMap((each) => ["--case", each]);
        const report = await acpbus("--format", "json", "conformance", adapter.name, ...cases).catch(
          (error) => error.stdout,
        );
        results.push(...JSON.parse(report).results);
      }
      const failed = results.filter(({ passed }) => !passed);
      failures.push(...failed);
      const score = results.length === 0 ? "-" : `${results.length - failed.length}/${results.length}`;
      console.log(
        [`${adapter.name} ${id} ${score}`, ...failed.map((each) => `  ${each.id}: ${each.error}`)].join("\n"),
      );
      expect.soft(score, id).toBe(rows.find(([, first]) => first === id)?.[column]);
    }
    const documented = rows.filter(
      ([, first, names]) => first?.startsWith("acp.") && names.split(", ").includes(adapter.name),
    );
    expect(failures.map(({ id }) => id).sort()).toEqual(documented.map(([, id]) => id).sort());
  });
}
