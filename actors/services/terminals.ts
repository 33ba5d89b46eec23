import { existsSync } from "node:fs";
import { resolve } from "node:path";
import {
  type CreateTerminalRequest,
  RequestError,
  type TerminalExitStatus,
  type TerminalOutputResponse,
} from "@agentclientprotocol/sdk";
import { numericVariable } from "../../model/launch.ts";
import { MIB } from "../../model/limits.ts";
import { shellQuote } from "../../model/rules/shell-line.ts";
import { outputEnded } from "../../transport/system/output-ended.ts";
import type { ProcessTree } from "../../transport/system/process-tree.ts";
import { confine } from "./confine.ts";
import { OutputTail } from "./output-tail.ts";
import { requirePermission } from "./permissions.ts";
import type { ServiceScope } from "./scope.ts";

interface Terminal {
  tree: ProcessTree;
  output: OutputTail;
  exited: Promise<TerminalExitStatus>;
  exitStatus?: TerminalExitStatus;
}

const DEFAULT_OUTPUT_BYTES = 64 * 1024;
const MAX_OUTPUT_BYTES = 8 * MIB;
const COSMETIC_VARIABLES = new Set(["CI", "TERM", "NO_COLOR", "FORCE_COLOR", "LANG", "LC_ALL"]);
const SHELL_SYNTAX = /[\s|&;<>()$`*?"'\\]/;

/** The commands that one agent runs through us. They belong to its process tree, and end with it. */
export class Terminals {
  private readonly scope: ServiceScope;
  private readonly terminals = new Map<string, Terminal>();
  private serial = 0;

  constructor(scope: ServiceScope) {
    this.scope = scope;
  }

  async create(
    { command, args = [], env = [], cwd, outputByteLimit }: CreateTerminalRequest,
    signal: AbortSignal,
  ): Promise<{ terminalId: string }> {
    const { scope } = this;
    const { nursery } = scope.host;
    const directory = cwd ? confine(scope.turn().gate.place, cwd) : scope.cwd;
    const isShellLine = args.length === 0 && SHELL_SYNTAX.test(command) && !existsSync(resolve(directory, command));
    const argv = isShellLine ? ["/bin/sh", "-c", command] : [command, ...args];
    const title = isShellLine ? command : argv.map(shellQuote).join(" ");
    // A variable such as NODE_OPTIONS changes what a command does, so the rules and the person see them too.
    const assignments = env
      .filter(({ name }) => !COSMETIC_VARIABLES.has(name))
      .map(({ name, value }) => `${shellQuote(name)}=${shellQuote(value)}`);
    const line = assignments.length > 0 ? [...assignments, ...argv.map(shellQuote)].join(" ") : title;
    await requirePermission(
      scope,
      "terminal/create",
      {
        kind: "execute",
        title,
        input: { command: line },
        command: line,
        cwd: directory,
      },
      { signal },
    );

    const ceiling = numericVariable(scope.env, "TERMINAL_MAX_OUTPUT_BYTES") || MAX_OUTPUT_BYTES;
    const output = new OutputTail(Math.min(outputByteLimit ?? DEFAULT_OUTPUT_BYTES, ceiling, MAX_OUTPUT_BYTES));
    const tree = nursery.newTree(scope.tree);
    const { child } = await nursery.spawn(tree, argv, {
      cwd: directory,
      env: { ...scope.env, ...Object.fromEntries(env.map(({ name, value }) => [name, value])) },
      umask: scope.umask,
      stdin: "ignore",
    });
    scope.tree.groups.add(child.pid!);
    for (const pipe of [child.stdout!, child.stderr!]) pipe.on("data", (chunk: Buffer) => output.push(chunk));
    const exited = outputEnded(child).then((exit) => {
      // Its group id may now be reused. What it left running still carries the tree's marker.
      scope.tree.groups.delete(child.pid!);
      nursery.forget(tree);
      return (terminal.exitStatus = { exitCode: exit.code, signal: exit.signal });
    });
    const terminal: Terminal = { tree, output, exited };
    const terminalId = `terminal-${++this.serial}`;
    this.terminals.set(terminalId, terminal);
    return { terminalId };
  }

  output(terminalId: string): TerminalOutputResponse {
    const { output, exitStatus } = this.find(terminalId);
    return { ...output.read(), exitStatus };
  }

  waitForExit(terminalId: string, signal: AbortSignal): Promise<TerminalExitStatus> {
    const { exited } = this.find(terminalId);
    return new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      exited.then(resolve, reject);
    });
  }

  async kill(terminalId: string): Promise<void> {
    const { tree, exited } = this.find(terminalId);
    await tree.end();
    await exited;
  }

  async release(terminalId: string): Promise<void> {
    await this.kill(terminalId);
    this.terminals.delete(terminalId);
  }

  private find(terminalId: string): Terminal {
    const terminal = this.terminals.get(terminalId);
    if (!terminal) throw RequestError.invalidParams({ terminalId }, "unknown terminal");
    return terminal;
  }
}
