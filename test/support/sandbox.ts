// A home, a project and an environment of its own for each test that runs the real CLI.
//
//   test("a prompt is answered", async ({ box }) => {
//     await box.newSession();
//     expect(await box.say("echo hello")).toBe("hello");
//   });
import { spawn } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { test as baseTest, expect, inject, vi } from "vitest";
import { ProcessFamily } from "./processes.ts";
import { repoRoot } from "./tools.ts";

export const fixtureAgent = join(repoRoot, "test", "fixtures", "agent.mjs");

/** Whether `onTerminal` can work here. */
export const hasTerminal = existsSync("/usr/bin/script");

const STOP_MS = 3000;
const LEFTOVER_LIMIT_MS = 15_000;

const ROLES = {
  supervisor: /^\S+ \S+acpbus(\.cjs)? supervisor run/,
  server: /nats-server\S* --config/,
  watchdog: /acpbus-watchdog/,
  agent: /^\S+ \S+fixtures\/agent\.mjs/,
};

export interface RunOptions {
  /** Relative to the project. */
  cwd?: string;
  /** Added to the sandbox's. `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  /** Written to stdin, which is then closed. `null` leaves it open. */
  input?: string | Uint8Array | null;
}

export interface Result {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

/** Await it for the result. Until then, `output` holds what has been printed so far. */
export type Running = ReturnType<Sandbox["spawn"]>;

export const test = baseTest.extend<{ box: Sandbox }>({
  box: async ({ task }, use) => {
    const box = new Sandbox();
    await use(box);
    if (task.result?.state === "fail") console.error(box.logTail());
    await box.dispose();
  },
});

export const jsonLines = (text: string) => lines(text).map((line) => JSON.parse(line));
export const lines = (text: string): string[] => text.split("\n").filter(Boolean);
/** What the fixture agent says to `stream count`. */
export const numbers = (count: number): string => Array.from({ length: count }, (_, index) => `${index}\n`).join("");
/** The `error` of the last line that a command printed in JSON format. */
export const jsonError = ({ stdout }: Result) => JSON.parse(lines(stdout).at(-1) ?? "{}").error;
export const shellWords = (words: string[]): string =>
  words.map((word) => `'${word.replaceAll("'", String.raw`'\''`)}'`).join(" ");

export class Sandbox {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "acpbus-test-")));
  readonly home = join(this.root, "home");
  /** ACPBUS_HOME. It does not exist until something makes it, as the first `spawn` does. */
  readonly state = join(this.root, "state");
  readonly project = join(this.root, "project");
  /** First on PATH. */
  readonly bin = join(this.root, "bin");
  readonly env: Record<string, string> = {
    PATH: [this.bin, "/usr/bin", "/bin"].join(":"),
    HOME: this.home,
    ACPBUS_HOME: this.state,
    ACPBUS_NATS_SERVER: inject("natsServer").path,
    FIXTURE_STATE: join(this.root, "agent-state"),
  };
  command = [process.execPath, join(inject("dist"), "acpbus.cjs")];
  agentCommand = [process.execPath, fixtureAgent];
  /** The fixture agent's flags. They are part of its command line, and so of a session's scope. */
  agentFlags: string[] = [];
  /** Set it before the first command to see all that acpbus itself makes of its home. It slows each first start. */
  hasOwnCodeCache = false;
  private readonly family = new ProcessFamily(this.root);
  private readonly commands = new Set<number>();

  constructor() {
    for (const folder of [this.home, this.bin]) mkdirSync(folder);
    this.write(".git/HEAD", "ref: refs/heads/main\n");
  }

  /** The value of `--agent` that runs the fixture agent. */
  get agent(): string {
    return shellWords([...this.agentCommand, ...this.agentFlags]);
  }

  /** Runs any program in the sandbox. */
  spawn([file, ...args]: string[], { cwd = ".", env, input = "" }: RunOptions = {}) {
    this.shareCodeCache();
    const child = spawn(file, args, { cwd: this.path(cwd), env: { ...this.env, ...env } });
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const)
      child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
    // A command may exit without reading its input.
    child.stdin.on("error", () => {});
    if (input !== null) child.stdin.end(input);
    this.commands.add(child.pid!);
    child.once("exit", () => this.commands.delete(child.pid!));
    const result = new Promise<Result>((done, fail) => {
      child.once("error", fail).once("close", (code, signal) => done({ code, signal, ...output }));
    });
    return Object.assign(result, { child, output });
  }

  /** Compiling the CLI and the supervisor afresh in every home would take a quarter of a short test's time. */
  shareCodeCache(): void {
    const cache = join(this.state, "cache");
    if (this.hasOwnCodeCache || existsSync(cache)) return;
    mkdirSync(cache, { recursive: true, mode: 0o700 });
    symlinkSync(inject("codeCache"), join(cache, "code"));
  }

  /** Runs acpbus with exactly these arguments. */
  acpbus(args: string[], options?: RunOptions): Running {
    return this.spawn([...this.command, ...args], options);
  }

  /** Runs acpbus on the fixture agent. */
  run(args: string[], options?: RunOptions): Running {
    return this.acpbus(["--agent", this.agent, ...args], options);
  }

  /** Runs acpbus on the fixture agent in a pseudo-terminal. Type with `child.stdin`; the screen is `stdout`. */
  onTerminal(args: string[]): Running {
    const line = `exec ${shellWords([...this.command, "--agent", this.agent, ...args])}`;
    return this.spawn(["script", "-qec", line, "/dev/null"], { input: null, env: { NO_COLOR: "1" } });
  }

  /** The one line of JSON that a successful command on the fixture agent prints. */
  async json(args: string[], options?: RunOptions) {
    return JSON.parse(await succeeded(this.run(["--format", "json", ...args], options)));
  }

  /** Gives the session's id. */
  async newSession(flags: string[] = [], options?: RunOptions): Promise<string> {
    return (await this.json(["sessions", "new", ...flags], options)).acpxRecordId;
  }

  /** Starts a prompt in quiet format. */
  prompt(text: string, flags: string[] = [], options?: RunOptions): Running {
    return this.run(["--format", "quiet", "prompt", ...flags, text], options);
  }

  /** The reply to a prompt that must succeed, without its final newline. */
  async say(text: string, flags?: string[], options?: RunOptions): Promise<string> {
    return (await succeeded(this.prompt(text, flags, options))).replace(/\n$/, "");
  }

  /** Sends a prompt with `--no-wait`, and gives its request id. */
  async enqueue(text: string, flags: string[] = [], options?: RunOptions): Promise<string> {
    return (await this.json(["prompt", "--no-wait", ...flags, text], options)).requestId;
  }

  /** Runs a prompt with `exec`, in quiet format unless the flags choose another. */
  exec(text: string, flags: string[] = [], options?: RunOptions): Running {
    return this.run([...(flags.includes("--format") ? [] : ["--format", "quiet"]), "exec", ...flags, text], options);
  }

  wait(requestId: string, format = "quiet"): Running {
    return this.acpbus(["--format", format, "wait", requestId]);
  }

  status(flags: string[] = []) {
    return this.json(["status", ...flags]);
  }

  /** `supervisor status`, which starts nothing. */
  async supervisor() {
    return JSON.parse(await succeeded(this.acpbus(["--format", "json", "supervisor", "status"])));
  }

  async stopSupervisor(): Promise<void> {
    await succeeded(this.acpbus(["supervisor", "stop"]));
  }

  /** Relative to the project. */
  path(...parts: string[]): string {
    return resolve(this.project, ...parts);
  }

  /** Makes missing folders, and gives the file's absolute path. */
  write(file: string, content: string | Uint8Array = "", mode?: number): string {
    const path = this.path(file);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode });
    return path;
  }

  writeConfig(config: object): void {
    mkdirSync(this.state, { recursive: true, mode: 0o700 });
    this.write(join(this.state, "config.json"), JSON.stringify(config), 0o600);
  }

  /** The prompt step that appends `text` to the ledger. */
  mark(text: string | number): string {
    return `mark ${this.path("ledger")} ${text}`;
  }

  /** What the agent has really run, in order. */
  ledger(): string[] {
    return existsSync(this.path("ledger")) ? lines(readFileSync(this.path("ledger"), "utf8")) : [];
  }

  /** The prompt step that waits for `open(name)`. */
  gate(name = "gate"): string {
    return `until ${this.path(name)}`;
  }

  open(name = "gate"): void {
    this.write(name);
  }

  /** Resolves once the agent has written `text` to the ledger. */
  async marked(text: string): Promise<void> {
    await vi.waitFor(() => expect(this.ledger()).toContain(text), { timeout: 30_000, interval: 10 });
  }

  /** Queues a turn that marks "busy", waits for `open()` and says "done". Gives its request id once it runs. */
  async occupy(flags: string[] = []): Promise<string> {
    const requestId = await this.enqueue(`${this.mark("busy")} ; ${this.gate()} ; echo done`, flags);
    await this.marked("busy");
    return requestId;
  }

  /** From now on, agents stall before they read a byte. The returned function lets them go on. */
  holdAgents(): () => void {
    const hold = this.write("hold");
    const preload = `const nap = new Int32Array(new SharedArrayBuffer(4));
      while (process.argv[1].endsWith("agent.mjs") && require("fs").existsSync(${JSON.stringify(hold)}))
        Atomics.wait(nap, 0, 0, 5);`;
    this.env.NODE_OPTIONS = `--require ${this.write("hold.cjs", preload)}`;
    return () => rmSync(hold);
  }

  processes() {
    return this.family.list();
  }

  pids(role: keyof typeof ROLES): number[] {
    const matching = this.processes().filter(({ command }) => ROLES[role].test(command));
    // Between fork and exec, a child has its parent's command line.
    return matching.filter(({ parent }) => !matching.some(({ pid }) => pid === parent)).map(({ pid }) => pid);
  }

  /** Signals processes of this sandbox, and gives those that were still there. */
  signal(pids: number[], signal: NodeJS.Signals): number[] {
    return this.family.signal(pids, signal);
  }

  /** kill -9 of all the processes in these roles. They are frozen first, so none reacts to another's death. */
  kill(...roles: (keyof typeof ROLES)[]): void {
    const pids = roles.map((role) => this.pids(role));
    const missing = roles.find((_, index) => pids[index].length === 0);
    if (missing) throw new Error(`There is no ${missing} to kill`);
    this.signal(this.signal(pids.flat(), "SIGSTOP"), "SIGKILL");
  }

  logTail(): string {
    const log = join(this.state, "logs", "supervisor.log");
    return existsSync(log) ? lines(readFileSync(log, "utf8")).slice(-15).join("\n").slice(-6000) : "";
  }

  /** Stops the supervisor and removes the sandbox. Throws if any process outlives that. */
  async dispose(): Promise<void> {
    this.signal([...this.commands], "SIGKILL");
    // The signal is what `supervisor stop` sends. The command is needed only for what a killed supervisor has left.
    const supervisors = this.signal(this.pids("supervisor"), "SIGTERM");
    let left = await this.leftAfter(supervisors.length > 0 ? STOP_MS : 0);
    if (left.length > 0) {
      if (existsSync(join(this.state, "run"))) await this.acpbus(["supervisor", "stop"], { cwd: this.root });
      left = await this.leftAfter(LEFTOVER_LIMIT_MS);
    }
    const pids = left.map(({ pid }) => pid);
    this.signal(pids, "SIGKILL");
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
    if (left.length > 0) throw new Error(`Processes were left:\n${left.map(({ command }) => command).join("\n")}`);
  }

  private async leftAfter(limitMs: number) {
    for (const deadline = Date.now() + limitMs; ; await sleep(20)) {
      const left = this.processes();
      if (left.length === 0 || Date.now() >= deadline) return left;
    }
  }
}

/** The stdout of a command that must exit 0. */
export async function succeeded(running: Promise<Result>): Promise<string> {
  const { code, signal, stdout, stderr } = await running;
  if (code === 0) return stdout;
  throw new Error(`The command ended with ${code ?? signal}:\n${stdout.slice(-2000)}${stderr.slice(-2000)}`);
}
