import { AGENTS, DEMO_AGENT } from "../model/agents.ts";
import { COMMANDS, commandsUnder } from "./command-table.ts";
import { COMMAND_FLAGS, type Flag, GLOBAL_FLAGS } from "./flags.ts";

const FIRST_STEPS = [
  "demo exec 'echo hello'",
  "codex sessions new",
  "codex 'fix the tests'",
  "codex --no-wait 'then update the docs'",
  "ps",
];

/** Help for a command, for a group of commands, or with no topic for everything. */
export function helpFor(topic?: string): string {
  const spec = topic === undefined ? undefined : COMMANDS[topic];
  if (spec) {
    const flags = (spec.flags ?? []).map((name) => flagRow([name, COMMAND_FLAGS[name]]));
    return [
      `Usage: acpbus ${spec.agent ? "" : "[agent] "}${[topic, spec.args].filter(Boolean).join(" ")} [options]\n\n${spec.summary}.\n`,
      section("Options", flags),
      examples(spec.examples),
      "`acpbus --help` lists the options that every command takes.\n",
    ]
      .filter(Boolean)
      .join("\n");
  }
  const names = (topic === undefined ? Object.keys(COMMANDS) : commandsUnder(topic)).filter(
    (name) => !COMMANDS[name]!.hidden,
  );
  const commands = section(
    "Commands",
    names.map((name) => [`${name} ${COMMANDS[name]!.args ?? ""}`, COMMANDS[name]!.summary]),
  );
  if (topic !== undefined) return `Usage: acpbus ${topic} <command> [options]\n\n${commands}`;
  return [
    "Usage: acpbus [agent] [command] [options] [words...]\n\nA headless client and supervisor for coding agents that speak ACP.\n",
    commands,
    section("Options", Object.entries<Flag>(GLOBAL_FLAGS).map(flagRow)),
    `Agents:\n${[...Object.keys(AGENTS), `${DEMO_AGENT} (scripted)`].join(", ").replaceAll(/(.{1,90})(?: |$)/g, "  $1\n")}`,
    examples(FIRST_STEPS),
  ].join("\n");
}

function flagRow([name, { short, aliases = [], value, choices, help }]: [string, Flag]): [string, string] {
  const spellings = [...(short ? [`-${short}`] : []), ...[name, ...aliases].map((long) => `--${long}`)].join(", ");
  return [`${spellings} ${choices?.join("|") ?? value ?? ""}`, help];
}

function section(title: string, rows: [string, string][]): string {
  const width = Math.max(...rows.map(([term]) => term.length));
  return rows.length > 0
    ? `${title}:\n${rows.map(([term, text]) => `  ${term.padEnd(width)}  ${text}\n`).join("")}`
    : "";
}

const examples = (lines: string[] = []) =>
  lines.length > 0 ? `Examples:\n${lines.map((line) => `  acpbus ${line}\n`).join("")}` : "";
