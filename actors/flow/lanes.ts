import type { ChildProcess } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { AcpbusError, type Failure, failureOf, runtimeError } from "../../model/errors.ts";
import type { FlowEvent, Stored } from "../../model/flow/events.ts";
import type { ShellActionExecution } from "../../model/flow/types.ts";
import type { Home } from "../../transport/system/home.ts";
import type { Nursery, SpawnOptions } from "../../transport/system/nursery.ts";
import { outputEnded } from "../../transport/system/output-ended.ts";
import { offspringOf } from "../../transport/system/process-table.ts";
import type { ProcessTree } from "../../transport/system/process-tree.ts";
import { besideSelf } from "../../transport/system/self.ts";
import type { Call, CallOptions, Code, Loaded, Purpose } from "./code.ts";

export type Settlement<T = unknown> = { value: T } | { failure: Failure };

export type ToLane =
  | { type: "load"; flowPath: string; cache: string; purpose: Purpose }
  | { type: "call"; call: Call; events: FlowEvent[] }
  | { type: "abort" }
  | ({ type: "shell"; id: number } & Settlement);

export type FromLane = ({ type: "done" } & Settlement) | { type: "shell"; id: number; spec: ShellActionExecution };

export interface LanesOptions extends Omit<SpawnOptions, "stdin"> {
  nursery: Nursery;
  home: Home;
  flowPath: string;
  onPrinted(stream: "stdout" | "stderr", text: string): void;
}

/** How long a function has to heed its signal. */
const ABORT_GRACE_MS = 250;
/** How long a call waits before it gets a new process. Those other than `run` nearly always return at once. */
const busyMs = ({ name }: Call) => (name === "run" ? 10 : 150);
const LOAD_LIMIT_MS = 60_000;

export const isCutOff = (error: unknown): boolean =>
  ["FLOW_PROCESS_KILLED", "FLOW_CHANGED"].includes(failureOf(error).detailCode ?? "");

export const flowChanged = (): AcpbusError =>
  runtimeError(
    "FLOW_CHANGED",
    "The flow's file, or one that it imports, has changed since the run began.",
    "Restore it, or go on with `acpbus flow resume <runId> --force`.",
  );

/**
 * Runs a flow's functions in child processes, one call at a time in each. So ending one that spins harms no other step.
 * Steps that follow each other get the same process.
 */
export class Lanes implements Code {
  private readonly options: LanesOptions;
  private readonly events: FlowEvent[] = [];
  private readonly all = new Set<Lane>();
  private readonly idle: Lane[] = [];
  private readonly waiting: { resolve(lane: Lane): void; reject(error: unknown): void }[] = [];
  private readonly closing = new AbortController();
  private starting = 0;
  private timer?: NodeJS.Timeout;
  private digest?: string;

  constructor(options: LanesOptions) {
    this.options = options;
  }

  async load(purpose: Purpose, signal: AbortSignal): Promise<Loaded> {
    const { lane, loaded } = await this.start(purpose, signal);
    this.digest = loaded.digest;
    this.idle.push(lane);
    return loaded;
  }

  tell(event: FlowEvent): void {
    if (event.type !== "flow.printed") this.events.push(event);
  }

  async call(call: Call, options: CallOptions): Promise<Stored> {
    const lane = await this.take(busyMs(call), options.signal);
    try {
      options.signal.throwIfAborted();
      const events = this.events.slice(lane.told);
      lane.told = this.events.length;
      return await lane.ask<Stored>({ type: "call", call, events }, options);
    } finally {
      this.giveBack(lane);
    }
  }

  async close(): Promise<void> {
    this.closing.abort();
    clearTimeout(this.timer);
    await Promise.all([...this.all].map((lane) => lane.end()));
  }

  private async start(purpose: Purpose, signal: AbortSignal): Promise<{ lane: Lane; loaded: Loaded }> {
    const { flowPath, home } = this.options;
    const lane = new Lane(this.options);
    this.all.add(lane);
    await lane.spawn();
    const limit = AbortSignal.timeout(LOAD_LIMIT_MS);
    const loading = lane.ask<Loaded>(
      { type: "load", flowPath, cache: home.cache, purpose },
      { signal: AbortSignal.any([signal, limit]) },
    );
    const loaded = await loading.catch(async (error) => {
      await lane.end();
      throw limit.aborted
        ? runtimeError("FLOW_INVALID", `${flowPath} did not load within 60 s.`, "Move slow work into a step.")
        : error;
    });
    return { lane, loaded };
  }

  private take(patienceMs: number, signal: AbortSignal): Promise<Lane> {
    signal.throwIfAborted();
    for (let lane; (lane = this.idle.shift());) if (lane.isAlive) return Promise.resolve(lane);
    this.growAfter(patienceMs);
    return new Promise((resolve, reject) => {
      const leave = () =>
        this.waiting.includes(waiter) && this.waiting.splice(this.waiting.indexOf(waiter), 1)[0]!.reject(signal.reason);
      const waiter = { resolve: (lane: Lane) => (signal.removeEventListener("abort", leave), resolve(lane)), reject };
      signal.addEventListener("abort", leave);
      this.waiting.push(waiter);
    });
  }

  private giveBack(lane: Lane): void {
    if (!lane.isAlive) return;
    const waiter = this.waiting.shift();
    // The oldest is preferred, since steps may share what its module holds.
    if (!waiter)
      this.idle.splice(0, Infinity, ...[...this.all].filter((other) => other === lane || this.idle.includes(other)));
    waiter?.resolve(lane);
    this.timer?.refresh();
  }

  private growAfter(ms: number): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      while (this.starting < this.waiting.length) void this.grow();
    }, ms);
  }

  private async grow(): Promise<void> {
    this.starting++;
    try {
      const { lane, loaded } = await this.start({}, this.closing.signal);
      if (loaded.digest !== this.digest) await lane.end().then(() => Promise.reject(flowChanged()));
      this.giveBack(lane);
    } catch (error) {
      this.waiting.shift()?.reject(error);
    } finally {
      this.starting--;
    }
  }
}

class Lane {
  /** How many of the run's events it has had. */
  told = 0;
  isAlive = true;
  private readonly options: LanesOptions;
  private readonly tree: ProcessTree;
  private child?: ChildProcess;
  private gone?: Promise<void>;
  private asking?: CallOptions & { settle(settlement: Settlement): void };
  private offspring?: string;

  constructor(options: LanesOptions) {
    [this.options, this.tree] = [options, options.nursery.newTree()];
  }

  async spawn(): Promise<void> {
    const { nursery, cwd, env, umask, onPrinted } = this.options;
    const { child } = await nursery.spawn(this.tree, [process.execPath, besideSelf("flow-process.cjs")], {
      cwd,
      env,
      umask,
      stdin: "ignore",
      ipc: true,
    });
    [this.child, this.offspring] = [child, offspringOf(child.pid!)];
    for (const stream of ["stdout", "stderr"] as const)
      child[stream]!.setEncoding("utf8").on("data", (text) => onPrinted(stream, text));
    child.on("message", (message: FromLane) => this.hear(message));
    child.once("exit", () => (this.isAlive = false));
    this.gone = outputEnded(child).then(({ code, signal }) => {
      const error = signal
        ? runtimeError("FLOW_PROCESS_KILLED", `The flow's process was killed (${signal}).`)
        : runtimeError(
            "FLOW_PROCESS_EXITED",
            `The flow's process exited with code ${code}.`,
            "A step must return or throw, and not exit.",
          );
      this.asking?.settle({ failure: error.failure });
    });
  }

  async ask<T>(message: ToLane, options: CallOptions): Promise<T> {
    const settled = new Promise<Settlement>((settle) => (this.asking = { ...options, settle }));
    const abort = async () => {
      this.send({ type: "abort" });
      if ((await Promise.race([settled, sleep(ABORT_GRACE_MS, "deaf", { ref: false })])) === "deaf") await this.end();
    };
    options.signal.addEventListener("abort", abort);
    this.send(message);
    if (options.signal.aborted) void abort();
    const settlement = await settled;
    options.signal.removeEventListener("abort", abort);
    this.asking = undefined;
    if (!this.isAlive) await this.end();
    else if (message.type === "call") await this.endOffspring();
    if ("failure" in settlement) throw new AcpbusError(settlement.failure);
    return settlement.value as T;
  }

  async end(): Promise<void> {
    this.isAlive = false;
    // It has nothing to save, but what it has started may.
    this.child?.kill("SIGKILL");
    await this.tree.end();
    this.options.nursery.forget(this.tree);
    await this.gone;
  }

  /** Searching all processes costs more than a step does, so it is done only if this one has had a child. */
  private async endOffspring(): Promise<void> {
    const pid = this.child!.pid!;
    if (this.offspring !== undefined && this.offspring === offspringOf(pid)) return;
    await this.tree.end({ except: pid });
    this.offspring = offspringOf(pid);
  }

  private hear(message: FromLane): void {
    if (message.type === "done") return this.asking?.settle(message);
    if (message.type !== "shell") return;
    const running =
      this.asking?.runShell?.(message.spec) ??
      Promise.reject(new Error("runShell was called after its step had ended"));
    void running
      .then(
        (value) => ({ value }),
        (error) => ({ failure: failureOf(error) }),
      )
      .then((settlement) => this.send({ type: "shell", id: message.id, ...settlement }));
  }

  private send(message: ToLane): void {
    // If it has gone, its exit says so.
    if (this.child?.connected) this.child.send(message, () => {});
  }
}
