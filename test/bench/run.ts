// Usage: npm run bench -- [--only <part of a row's name>] [--quick] [--skip-acpx] [--agent <command>] [--cli <file>]
// Runs acpbus (or the build given by --cli) and acpx side by side. With no options, it also updates docs/performance.md.
// The agent runs in a temporary folder, so paths in --agent must be absolute.
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { findServerBinary } from "../../transport/server/binary.ts";
import { installNode24, installTool, pinnedPackages, repoRoot } from "../support/tools.ts";
import { acpbusClient, acpxClient } from "./clients.ts";
import { dashboardStudies } from "./dashboard.ts";
import { farmStudies } from "./farm.ts";
import { flowRows, flowStudies } from "./flows.ts";
import { gatewayStudies } from "./gateways.ts";
import { measure } from "./measure.ts";
import { timeProcess } from "./processes.ts";
import { replayStudies } from "./replay.ts";
import { machineLine, replaceResults, studyHead, studyLine, tableHead, tableLines } from "./report.ts";
import { rows as sessionRows } from "./rows.ts";
import { Sandbox } from "./sandbox.ts";
import { studies as hostStudies } from "./studies.ts";

const { values: options } = parseArgs({
  options: {
    only: { type: "string" },
    quick: { type: "boolean" },
    "skip-acpx": { type: "boolean" },
    agent: { type: "string" },
    cli: { type: "string" },
  },
});

const rows = [...sessionRows, ...flowRows];
const studies = [
  ...hostStudies,
  ...gatewayStudies,
  ...flowStudies,
  ...farmStudies,
  ...dashboardStudies,
  ...replayStudies,
];
const isSelected = ({ work }: { work: string }) => work.toLowerCase().includes(options.only?.toLowerCase() ?? "");
const selectedRows = rows.filter((row) => isSelected(row) && !(row.fixtureOnly && options.agent));
const selectedStudies = options.agent ? [] : studies.filter(isSelected);
if (selectedRows.length + selectedStudies.length === 0) {
  throw new Error(`No row to run. The rows:\n${[...rows, ...studies].map(({ work }) => work).join("\n")}`);
}

const node = await installNode24();
const server = await findServerBinary({
  cacheDir: join(repoRoot, ".cache", "nats"),
  env: process.env,
  progress: console.error,
});
const acpbusScript = resolve(options.cli ?? join(repoRoot, "dist", "acpbus.cjs"));
const clients = [acpbusClient(acpbusScript, server.path)];
if (!options["skip-acpx"]) clients.push(acpxClient(join(await installTool("acpx"), ".bin", "acpx")));

const machine = machineLine({
  Node: pinnedPackages.node.node,
  acpbus: (await timeProcess(node, [acpbusScript, "--version"], {})).stdout.trim(),
  "nats-server": server.version,
  acpx: pinnedPackages.acpx.acpx,
});

// Both clients detach their background processes, so an interrupted run must still get to its clean-up.
const interruption = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => interruption.abort(new Error(`Interrupted by ${signal}`)));
}
const setup = {
  node,
  agentCommand: options.agent ?? `node ${JSON.stringify(join(repoRoot, "test", "fixtures", "agent.mjs"))}`,
  interrupted: interruption.signal,
};

const table: string[] = [];
const print = (lines: string) => console.log(table[table.push(lines) - 1]);
print(tableHead);
for (const row of selectedRows) print(tableLines(await measure(row, clients, setup, options.quick ?? false)));
print(studyHead);
for (const study of selectedStudies) {
  const sandboxes = [new Sandbox(clients[0], setup), new Sandbox(clients[0], setup)];
  try {
    for (const finding of await study.run(...sandboxes)) print(studyLine(finding));
  } finally {
    for (const sandbox of sandboxes) await sandbox.remove();
  }
}
console.log(`\n${machine}`);

const isFullRun = Object.keys(options).length === 0;
if (isFullRun) replaceResults(join(repoRoot, "docs", "performance.md"), `${table.join("\n")}\n\n${machine}`);
