import type { ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { joinCommandLine } from "../../model/command-line.ts";
import { AcpbusError, hasErrno, messageOf } from "../../model/errors.ts";
import type { ProcessExit } from "../../model/events.ts";
import { LineFramer } from "../../transport/acp/framing.ts";
import type { Nursery, SpawnOptions } from "../../transport/system/nursery.ts";
import type { ProcessTree } from "../../transport/system/process-tree.ts";
import { outputEnded } from "../../transport/system/output-ended.ts";

export interface AgentProcessOptions extends Omit<SpawnOptions, "stdin"> {
  argv: string[];
  redact(text: string): string;
  onStderr(text: string): void;
}

const STDERR_TAIL_CHARS = 2000;
const STDERR_LINE_BYTES = 64 * 1024;
/** An agent whose stdout has closed is of no use, even if it never exits. */
const EXIT_AFTER_CLOSE_MS = 500;

/** An agent's operating-system process, with its pipes and the tail of its stderr. */
export class AgentProcess {
  readonly pid: number;
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** Resolves once it has gone and its output has been read. */
  readonly gone: Promise<ProcessExit>;
  private readonly stderr: Readable;
  private tail = "";

  static async start(nursery: Nursery, tree: ProcessTree, options: AgentProcessOptions): Promise<AgentProcess> {
    try {
      const { child } = await nursery.spawn(tree, options.argv, { ...options, stdin: "pipe" });
      return new AgentProcess(child, options);
    } catch (error) {
      throw spawnError(error, options);
    }
  }

  private constructor(child: ChildProcess, { redact, onStderr }: AgentProcessOptions) {
    this.pid = child.pid!;
    this.stdin = child.stdin!;
    this.stdout = child.stdout!;
    this.stderr = child.stderr!;
    // Whole lines, so that a secret is never split across two pieces and missed.
    const lines = new LineFramer(STDERR_LINE_BYTES, () => note("[a very long line is left out]\n"));
    const note = (text: string) => {
      if (!text.trim()) return;
      const clean = redact(text);
      this.tail = (this.tail + clean).slice(-STDERR_TAIL_CHARS);
      onStderr(clean);
    };
    this.stderr.on("data", (chunk: Buffer) => note(lines.push(chunk)));
    const muted = new Promise<ProcessExit>((resolve) => {
      this.stdout.once("end", () => setTimeout(resolve, EXIT_AFTER_CLOSE_MS, { code: null, signal: null }).unref());
    });
    this.gone = Promise.race([outputEnded(child), muted]).finally(() => note(lines.push(Buffer.from("\n"))));
  }

  destroyPipes(): void {
    for (const pipe of [this.stdin, this.stdout, this.stderr]) pipe.destroy();
  }

  get stderrTail(): string {
    return this.tail.trim();
  }
}

function spawnError(error: unknown, { argv, cwd }: AgentProcessOptions): AcpbusError {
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
