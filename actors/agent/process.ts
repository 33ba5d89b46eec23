import type { ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { rowOfCommand } from "../../model/agents.ts";
import type { Caller } from "../../model/commands.ts";
import { agentEnvironment } from "../../model/launch.ts";
import type { Limits } from "../../model/permissions.ts";
import { askingEnvironment } from "../../model/rules/binding.ts";
import { joinCommandLine } from "../../model/command-line.ts";
import { PARENT_VARIABLE } from "../../model/delegation.ts";
import { AcpbusError, hasErrno, messageOf, runtimeError } from "../../model/errors.ts";
import type { ProcessExit } from "../../model/events.ts";
import { LineFramer } from "../../transport/acp/framing.ts";
import type { Nursery, SpawnOptions } from "../../transport/system/nursery.ts";
import { outputEnded } from "../../transport/system/output-ended.ts";
import { ParentLink } from "../../transport/system/parent-link.ts";
import type { ProcessIdentity } from "../../transport/system/process-table.ts";
import type { ProcessTree } from "../../transport/system/process-tree.ts";
import { ignoreRejection } from "../batcher.ts";

type Command = Omit<SpawnOptions, "stdin"> & { argv: string[] };

export interface Launch extends Command {
  redact(text: string): string;
  onStderr(text: string): void;
}

export interface Started {
  pid: number;
  stdin: Writable;
  stdout: Readable;
  /** Resolves once it has gone and its output has been read. */
  gone: Promise<ProcessExit>;
}

const STDERR_TAIL_CHARS = 2000;
const STDERR_LINE_BYTES = 64 * 1024;
/** An agent whose stdout has closed is of no use, even if it never exits. */
const EXIT_AFTER_CLOSE_MS = 500;

export function environmentFor(caller: Caller, limits: Limits): Record<string, string> {
  return {
    ...agentEnvironment({ caller }),
    ...askingEnvironment(limits, caller.env, rowOfCommand(caller.argv)?.quirks),
  };
}

/** An agent as the operating system sees it: its process, its pipes and everything that it has started. */
export class AgentProcess {
  readonly tree: ProcessTree;
  readonly link = new ParentLink();
  wasAskedToExit = false;
  private readonly nursery: Nursery;
  private readonly disposal = new AbortController();
  private child?: ChildProcess;
  private ownProcesses?: Promise<ProcessIdentity[]>;
  private treeEnded = false;
  private tail = "";

  constructor(nursery: Nursery) {
    this.nursery = nursery;
    this.tree = nursery.newTree();
  }

  get stderrTail(): string {
    return this.tail.trim();
  }

  withLink(env: Record<string, string>): Record<string, string> {
    return { ...env, [PARENT_VARIABLE]: this.link.address };
  }

  /** Starts the process alone. `start` takes it over later. */
  async startAhead(command: Command): Promise<{ child: ChildProcess }> {
    const { child } = await this.nursery
      .spawn(this.tree, command.argv, { ...command, env: this.withLink(command.env), stdin: "pipe" })
      .catch((error) => {
        throw spawnError(error, command);
      });
    return { child: (this.child = child) };
  }

  async start(launch: Launch): Promise<Started> {
    if (this.wasAskedToExit) throw runtimeError("AGENT_STARTUP_FAILED", "The start was called off.");
    const child = this.child ?? (await this.startAhead(launch)).child;
    // Whole lines, so that a secret is never split across two pieces and missed.
    const lines = new LineFramer(STDERR_LINE_BYTES, () => note("[a very long line is left out]\n"));
    const note = (text: string) => {
      if (!text.trim()) return;
      const clean = launch.redact(text);
      this.tail = (this.tail + clean).slice(-STDERR_TAIL_CHARS);
      launch.onStderr(clean);
    };
    child.stderr!.on("data", (chunk: Buffer) => note(lines.push(chunk)));
    const muted = new Promise<ProcessExit>((resolve) => {
      child.stdout!.once("end", () => setTimeout(resolve, EXIT_AFTER_CLOSE_MS, { code: null, signal: null }).unref());
    });
    const gone = Promise.race([outputEnded(child), muted]).finally(() => note(lines.push(Buffer.from("\n"))));
    return { pid: child.pid!, stdin: child.stdin!, stdout: child.stdout!, gone };
  }

  /** Stops reading, which stops the agent once its pipe is full. What an agent that has exited left is always read. */
  pauseUntil(ready: Promise<void>): void {
    const { stdout, exitCode, signalCode } = this.child!;
    if (exitCode !== null || signalCode !== null) return;
    stdout!.pause();
    ready.then(() => stdout!.resume(), ignoreRejection);
  }

  /** Whatever it starts from here on counts as one of its commands. */
  noteOwnProcesses(): void {
    this.ownProcesses = this.tree.members();
  }

  async closeInput({ commandsFirst }: { commandsFirst: boolean }): Promise<void> {
    this.wasAskedToExit = true;
    // Children are noted first: once their parent has gone, some could no longer be traced.
    await this.tree.members();
    if (commandsFirst && this.ownProcesses) await this.tree.unwindTo(await this.ownProcesses);
    this.child?.stdin!.end();
  }

  async endTree(signal: "SIGTERM" | "SIGKILL"): Promise<void> {
    await this.tree.signal(signal, this.disposal.signal);
    this.treeEnded ||= !this.disposal.signal.aborted;
  }

  /** Leaves nothing running, whatever state it was in. The pipes are closed once `drained` has resolved. */
  async dispose(drained: Promise<unknown> | undefined): Promise<void> {
    this.wasAskedToExit = true;
    this.disposal.abort();
    this.link.close();
    if (!this.treeEnded) await this.tree.signal("SIGKILL");
    this.treeEnded = true;
    this.nursery.forget(this.tree);
    await drained;
    for (const pipe of this.child?.stdio ?? []) pipe?.destroy();
  }
}

function spawnError(error: unknown, { argv, cwd }: Command): AcpbusError {
  const failure = { code: "RUNTIME", origin: "cli", detailCode: "AGENT_STARTUP_FAILED" } as const;
  if (!existsSync(cwd)) {
    const hint = "Restore the directory, or start a session elsewhere.";
    return new AcpbusError({
      ...failure,
      detailCode: "CWD_MISSING",
      message: `The directory ${cwd} does not exist.`,
      hint,
    });
  }
  const message = `Failed to spawn agent command: ${joinCommandLine(argv)}.`;
  if (!hasErrno(error, "ENOENT")) return new AcpbusError({ ...failure, message: `${message} ${messageOf(error)}` });
  return new AcpbusError({
    ...failure,
    detailCode: "AGENT_SPAWN_ENOENT",
    message: `${message} ${argv[0]} was not found.`,
    hint: "Check the command and PATH. `acpbus agents` lists the built-in agents.",
  });
}
