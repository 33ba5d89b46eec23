import type { Suite } from "../../conformance/catalogue.ts";
import { type CaseResult, leadsOf, totalsOf } from "../../conformance/report.ts";
import { inertLine } from "../../model/inert.ts";
import type { Result } from "./output.ts";
import { paint } from "./style.ts";

/** The first line is acpx's. */
export function resultLines(result: CaseResult): string {
  const { id, status, durationMs, reason } = result;
  const lines = {
    passed: [`- [${paint("green", "PASS")}] ${inertLine(id)} (${durationMs}ms)`],
    skipped: [`- [${paint("yellow", "SKIP")}] ${inertLine(`${id} -> ${reason}`)}`],
    failed: [
      `- [${paint("red", "FAIL")}] ${inertLine(`${id} (${durationMs}ms) -> ${reason}`)}`,
      ...leadsOf(result).map((lead) => `    ${inertLine(lead)}`),
    ],
  }[status];
  return `${lines.join("\n")}\n`;
}

export function summaryLine(results: CaseResult[]): string {
  const { cases, passed, failed, skipped } = totalsOf(results);
  return `${passed} passed, ${failed} failed, ${skipped} skipped${cases === 0 ? ": nothing was tested" : ""}`;
}

export function listing(suites: Suite[]): Result {
  return {
    json: { action: "conformance_list", profiles: suites },
    text: suites.flatMap(({ id, description, cases }) => {
      const width = cases.reduce((widest, each) => Math.max(widest, each.id.length), 0);
      const rows = cases.map(
        (each) => `  ${each.id.padEnd(width)}  ${each.title ?? ""}${each.scripted ? " (scripted)" : ""}`,
      );
      return [description ? `${id}: ${description}` : id, ...rows].map(inertLine);
    }),
    quiet: suites.flatMap(({ cases }) => cases.map(({ id }) => id)),
  };
}
