import { parseArgs } from "node:util";
import { agentRow, canonicalAgentName, DEMO_AGENT } from "../model/agents.ts";
import { type AcpbusError, usageError } from "../model/errors.ts";
import { sessionIdOf } from "../model/ids.ts";
import { nearest } from "../model/spelling.ts";
import { COMMANDS, commandsUnder } from "./command-table.ts";
import { type Flag, type FlagName, FLAGS, type Flags, GLOBAL_FLAGS } from "./flags.ts";

export interface Invocation {
  command: string;
  /** The command's words as typed, if any were. */
  typed?: string;
  agentName?: string;
  args: string[];
  /** How many of `args` came after `--`. */
  literal?: number;
  flags: Flags;
  /** Kept, not thrown, so that it is reported in the format that the line asks for, and `--help` still works. */
  error?: AcpbusError;
}

const SPELLINGS = new Map(
  Object.entries<Flag>(FLAGS).flatMap(([name, { aliases = [] }]) =>
    [name, ...aliases].map((spelling) => [spelling, name as FlagName]),
  ),
).set("name", "name");

/** `acpbus [agent] [command] [args...]`, with flags anywhere before `--`. */
export function parseArguments(argv: string[]): Invocation {
  const { words, literal, flags, problems } = scan(argv);
  const invocation = { ...route(words, words.length - (literal ?? 0), flags), literal, flags };
  if (flags.name !== undefined && !COMMANDS[invocation.command]!.flags?.includes("name")) {
    flags.session = flags.name;
    delete flags.name;
  }
  return { ...invocation, error: problems[0] ?? misuse(invocation) };
}

function scan(argv: string[]) {
  const options = Object.fromEntries(
    [...SPELLINGS].map(([spelling, name]) => {
      const { value, short }: Flag = FLAGS[name];
      return [spelling, { type: value ? "string" : "boolean", ...(short && spelling === name && { short }) } as const];
    }),
  );
  // "- a list item" is text, though it starts like a flag. No real argument can hold the NUL that marks it.
  const args = argv.map((arg) => (/^-[^=]*\s/.test(arg) ? `\0${arg}` : arg));
  const unmasked = (text: string) => text.replace(/^\0/, "");
  const words: string[] = [];
  const flags: Record<string, string | string[] | true> = {};
  const problems: AcpbusError[] = [];
  let literal: number | undefined;
  for (const token of parseArgs({ args, options, strict: false, tokens: true }).tokens) {
    if (token.kind === "option-terminator") literal = args.length - token.index - 1;
    else if (token.kind === "positional") words.push(unmasked(token.value));
    else {
      const name = SPELLINGS.get(token.name);
      const value = token.value && unmasked(token.value);
      const swallowedFlag = !token.inlineValue && SPELLINGS.has(/^--([^=]+)/.exec(token.value ?? "")?.[1] ?? "");
      const problem = name
        ? badValue(token.rawName, FLAGS[name], swallowedFlag ? undefined : value)
        : unknownFlag(token.rawName);
      if (problem) problems.push(problem);
      else
        flags[name!] = "repeatable" in FLAGS[name!] ? [...((flags[name!] as string[]) ?? []), value!] : (value ?? true);
    }
  }
  return { words, literal, flags: flags as Flags, problems };
}

function unknownFlag(flag: string): AcpbusError {
  const { word, edits } = nearest(flag, [...SPELLINGS.keys()]);
  const guess = edits <= 2 && flag.length > 3 ? `Did you mean --${word}? ` : "";
  return usageError(`Unknown option ${flag}.`, `${guess}Put \`--\` before prompt words that start with a dash.`);
}

function badValue(
  flag: string,
  { value: expected, choices }: Flag,
  value: string | undefined,
): AcpbusError | undefined {
  if (!expected) return value === undefined ? undefined : usageError(`${flag} takes no value.`);
  if (value === undefined) return usageError(`${flag} needs a value: ${flag} ${expected}`);
  return choices && !choices.includes(value)
    ? usageError(`${flag} must be one of ${choices.join(", ")}, not "${value}".`)
    : undefined;
}

/** Only the first `routable` words can name an agent or a command. */
function route(
  words: string[],
  routable: number,
  flags: Flags,
): Pick<Invocation, "command" | "typed" | "agentName" | "args"> {
  const direct = commandAt(words, routable);
  if (direct) return direct;
  const [first = "", ...rest] = words;
  const isBuiltIn = first === DEMO_AGENT || agentRow(canonicalAgentName(first)) !== undefined;
  const isText =
    routable === 0 ||
    first === "" ||
    /\s|^\/[\w:-]+$/.test(first) ||
    (flags.agent !== undefined && !isBuiltIn && !commandAt(rest, routable - 1));
  if (isText) return { command: "prompt", args: words };
  const named = commandAt(rest, routable - 1);
  return { ...(named && followsAgent(named, flags) ? named : { command: "prompt", args: rest }), agentName: first };
}

function commandAt(words: string[], routable: number) {
  const [word = "", second] = words;
  const commands = routable > 0 ? commandsUnder(word) : [];
  if (commands.length === 0) return undefined;
  const pair = `${word} ${second}`;
  return commands.includes(pair)
    ? { command: pair, typed: pair, args: words.slice(2) }
    : { command: commands[0]!, typed: word, args: words.slice(1) };
}

/** `codex wait for the build` is a prompt, as it is in acpx. */
function followsAgent(
  { command, typed, args }: { command: string; typed: string; args: string[] },
  flags: Flags,
): boolean {
  const { agent, marker, args: expected = "" } = COMMANDS[command]!;
  if (agent !== "added") return agent !== "none";
  if (marker) return flags[marker] !== undefined;
  if (!fitsArguments(command, args)) return false;
  return /id\b/i.test(expected)
    ? args.every((arg) => sessionIdOf(arg) !== undefined)
    : args.length === 0 || typed.includes(" ");
}

function fitsArguments(command: string, args: string[]): boolean {
  const expected = COMMANDS[command]!.args?.split(" ") ?? [];
  const required = expected.filter((arg) => arg.startsWith("<")).length;
  return args.length >= required && (args.length <= expected.length || expected.some((arg) => arg.includes("...")));
}

function misuse({ command, typed, agentName, args, flags }: Invocation): AcpbusError | undefined {
  const spec = COMMANDS[command]!;
  const help = `See \`acpbus ${typed ?? command} --help\`.`;
  const given = Object.keys(flags) as FlagName[];
  const foreign = given.find((name) => !(name in GLOBAL_FLAGS) && !spec.flags?.some((own) => own === name));
  if (foreign) return usageError(`\`${command}\` has no option --${foreign}.`, help);
  if (!fitsArguments(command, args)) {
    if (typed !== command) return usageError(`Unknown command \`${typed} ${args[0]}\`.`, help);
    return usageError(`Wrong arguments. Usage: acpbus ${command} ${spec.args ?? ""}`.trim(), help);
  }
  if (
    flags.on !== undefined &&
    spec.agent === "none" &&
    !["compare", "mcp", "flow run", "flow resume"].includes(command)
  )
    return usageError(`\`${command}\` works only on this host, so it takes no --on.`, help);
  if (agentName && flags.agent !== undefined)
    return usageError(`Give either --agent or an agent name (${agentName}), not both.`);
  for (const rivals of [
    ["approve-all", "approve-reads", "deny-all"],
    ["system-prompt", "append-system-prompt"],
    ["json-strict", "verbose"],
    ["on", "mcp-config"],
    ["on", "from-acpx"],
    ["answer", "input-json", "input-file"],
    ["local", "cursor"],
    ["local", "all"],
    ["local", "filter-cwd"],
  ]) {
    const chosen = given.filter((name) => rivals.includes(name));
    if (chosen.length > 1) return usageError(`Use only one of ${chosen.map((name) => `--${name}`).join(" and ")}.`);
  }
  if (flags.format === "junit" && command !== "conformance")
    return usageError("--format junit is only for `conformance`.");
  if (flags["json-strict"] && flags.format !== "json" && !flags.json)
    return usageError("--json-strict requires --format json.");
  return undefined;
}

/** Reads a flag's value as a number. */
export function numberFlag(flags: Flags, name: FlagName, { whole = false, positive = false } = {}): number | undefined {
  const text = flags[name];
  if (text === undefined) return undefined;
  const value = String(text).trim() === "" ? NaN : Number(text);
  if (Number.isFinite(value) && (positive ? value > 0 : value >= 0) && (!whole || Number.isInteger(value)))
    return value;
  throw usageError(
    `--${name} must be a ${whole ? "whole " : ""}number ${positive ? "above 0" : "of 0 or more"}, not "${text}".`,
  );
}

/** Reads a flag's value as `key=value`. */
export function assignment(flag: FlagName, text: string): [string, string] {
  const [, key, value] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!key || !value) throw usageError(`--${flag} must be key=value, not "${text}".`);
  return [key.trim(), value.trim()];
}
