// The results as Markdown, for the terminal and for docs/performance.md.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, totalmem, type } from "node:os";
import type { Medians } from "./measure.ts";
import type { Finding } from "./studies.ts";

const START = "<!-- bench:start -->";
const END = "<!-- bench:end -->";

export const tableHead = "| Work | acpx | acpbus | Ratio | Target | Met? |\n|---|--:|--:|--:|--:|---|";

export function tableLines({ row, acpx, acpbus, node }: Medians): string {
  const ratio = acpx === undefined || acpbus === undefined ? undefined : acpx / acpbus;
  const lines = [
    [
      row.work,
      amount(acpx, row.unit),
      amount(acpbus, row.unit),
      // Rounded down, so that a near miss never reads as the target.
      ratio === undefined ? "-" : `${(Math.floor(ratio * 10) / 10).toFixed(1)}x`,
      row.target ? `${row.target}x` : "-",
      row.target && ratio !== undefined ? verdict(ratio >= row.target) : "-",
    ],
  ];
  if (row.maxMsAboveNode && node !== undefined && acpbus !== undefined) {
    lines.push(
      ["`node -e 0`", amount(node), amount(node), "-", "-", "-"],
      [
        `${row.work}, above \`node -e 0\``,
        amount(acpx === undefined ? undefined : acpx - node),
        amount(acpbus - node),
        "-",
        amount(row.maxMsAboveNode),
        verdict(acpbus - node <= row.maxMsAboveNode),
      ],
    );
  }
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export const studyHead = "\n| acpbus alone | Measured | Target | Met? |\n|---|--:|--:|---|";

export function studyLine({ work, value, unit, limit, floor }: Finding): string {
  const digits = value < 100 ? value.toFixed(2) : Math.round(value).toLocaleString("en-US");
  const target = limit ?? floor;
  const met = verdict(value <= (limit ?? Infinity) && value >= (floor ?? 0));
  return `| ${work} | ${digits}${unit} | ${target ? `${target.toLocaleString("en-US")}${unit} | ${met}` : "- | -"} |`;
}

export function machineLine(versions: Record<string, string>): string {
  const hardware = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const software = Object.entries(versions).map(([name, version]) => `${name} ${version}`);
  return `Medians on ${hardware}, ${type()} ${process.arch}; ${software.join(", ")}.`;
}

export function replaceResults(page: string, results: string): void {
  const text = existsSync(page) ? readFileSync(page, "utf8") : "";
  const [start, end] = [text.indexOf(START), text.indexOf(END)];
  if (start === -1 || end < start)
    throw new Error(`The results were not saved: ${page} needs ${START} and then ${END}`);
  writeFileSync(page, `${text.slice(0, start)}${START}\n\n${results}\n\n${text.slice(end)}`);
}

const amount = (value: number | undefined, unit = "ms"): string =>
  value === undefined ? "-" : `${Math.round(value).toLocaleString("en-US")} ${unit}`;

const verdict = (met: boolean): string => (met ? "yes" : "**no**");
