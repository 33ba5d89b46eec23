import { join } from "node:path";
import { createActor, toPromise } from "xstate";
import { type FlowNews, type FlowPort, flowRunMachine } from "../../machines/flow-run.ts";
import type { StepEvent } from "../../machines/flow-step.ts";
import { AcpbusError, type Failure, runtimeError, usageError } from "../../model/errors.ts";
import { problemsOf } from "../../model/flow/check.ts";
import { requireMode, runIdOf } from "../../model/flow/commands.ts";
import type { FlowChange, FlowEvent, RunEnding, RunSpec, Stored } from "../../model/flow/events.ts";
import { Run, type Scope } from "../../model/flow/run.ts";
import { MIB } from "../../model/limits.ts";
import type { PermissionMode } from "../../model/permissions.ts";
import type { Home } from "../../transport/system/home.ts";
import type { Nursery } from "../../transport/system/nursery.ts";
import { Batcher, ignoreRejection } from "../batcher.ts";
import type { Agents } from "./agents.ts";
import type { Leg } from "./attempts.ts";
import type { Code } from "./code.ts";
import { flowChanged, type LanesOptions } from "./lanes.ts";
import { RunDirectory } from "./run-directory.ts";
import { Crew, walk } from "./walk.ts";

/** A request for one leg, with all that it takes. */
export type LegOrder = {
  id: string;
  legs: number;
  mode: PermissionMode;
  isModeExplicit: boolean;
  stepMs: number;
  flags?: RunSpec["flags"];
  caller: { env: Record<string, string>; umask: number };
  redact(text: string): string;
  code(place: Omit<LanesOptions, "flowPath">, flowPath: string): Code;
  agents(cwd: string): Agents;
} & (
  | { kind: "start"; flowPath?: string; cwd: string; input: Stored }
  | { kind: "resume"; answer?: Stored; force: boolean }
);

export type Order =
  | LegOrder
  | { id: string; legs: number; kind: "cancel" }
  | { id: string; legs: number; kind: "broken"; failure: Failure };

/** Where one run's inbox and log are: on the bus, or in this process. */
export interface FlowStore {
  /** The log so far. Writing continues from there. */
  open(): Promise<FlowEvent[]>;
  write(events: FlowEvent[]): Promise<unknown>;
  /** All that is in the inbox, in order. */
  orders(): Promise<Order[]>;
  remove(id: string): Promise<void>;
  /** Brings the list of runs up to date. */
  summarize(run: Run): Promise<void>;
}

export interface DriverOptions {
  key: string;
  store: FlowStore;
  nursery: Nursery;
  home: Home;
  outputRoot: string;
}

const PRINTED_BYTES = 8 * MIB;
const LINGER_MS = 4;

/** The flow machine's effects. */
export class FlowDriver implements FlowPort {
  readonly run = new Run();
  directory?: RunDirectory;
  private readonly options: DriverOptions;
  private readonly events: FlowEvent[] = [];
  private readonly batcher: Batcher<FlowEvent>;
  private report?: (news: FlowNews) => void;
  private order!: Order;
  private leg?: Leg;
  private crew = new Crew();
  private loading = new AbortController();
  private readonly retiring = new Map<string, Promise<void>>();
  private printedBytes = 0;

  constructor(options: DriverOptions) {
    this.options = options;
    this.batcher = new Batcher({ write: (events) => options.store.write(events), lingerMs: () => LINGER_MS, sizeOf });
    this.batcher.broken.catch((error) => this.report?.({ type: "broken", error }));
  }

  /** With no supervisor above it. */
  runAlone(): Promise<{ failure?: Failure }> {
    return toPromise(createActor(flowRunMachine, { input: { port: this } }).start());
  }

  claim = async (): Promise<void> => {
    for (const event of await this.options.store.open()) this.take(event);
    // A new run has nobody to fence, and its first record does the same.
    if (this.events.length > 0) await this.commit({ type: "flow.claimed" });
  };

  listen = (listener: (news: FlowNews) => void): (() => void) => {
    this.report = listener;
    return () => (this.report = undefined);
  };

  wake = (): void => {
    const look = async () => {
      const { order } = this;
      const orders = await this.options.store.orders();
      if (order === this.order && this.leg && orders.some(({ kind, legs }) => kind === "cancel" && legs > order.legs))
        this.report?.({ type: "cancel" });
    };
    look().catch((error) => this.report?.({ type: "broken", error }));
  };

  next = async (): Promise<"walk" | "cancel" | undefined> => {
    const { run, options } = this;
    for (const order of await options.store.orders()) {
      const isDone =
        run.pastLegs.has(order.id) ||
        (order.kind === "cancel" &&
          (!run.spec || order.legs < run.leg.count || ["completed", "cancelled"].includes(run.state.status)));
      if (isDone) await options.store.remove(order.id);
      else {
        [this.order, this.crew, this.loading] = [order, new Crew(), new AbortController()];
        return order.kind === "cancel" ? "cancel" : "walk";
      }
    }
    return undefined;
  };

  begin = async (): Promise<void> => {
    const { run, options } = this;
    const order = this.order as Exclude<Order, { kind: "cancel" }>;
    if (order.kind === "broken") throw new AcpbusError(order.failure);
    const isNew = order.id !== run.leg.id;
    if (isNew) requireTurn(order, run);
    const { flowPath, cwd, input } = order.kind === "start" ? order : run.spec!;
    const { code } = (this.leg = this.equip(order, cwd, flowPath!));
    // A cancel may have been stored before this supervisor listened.
    this.wake();
    const { name, title, graph, digest, permissions } = await code.load(run.spec ? {} : { input }, this.loading.signal);
    const fatal = problemsOf(graph).find((problem) => problem.fatal);
    if (fatal) throw runtimeError("FLOW_INVALID", fatal.message, "`acpbus flow check` lists every problem.");
    requireMode(name, permissions, order.mode, order.isModeExplicit);
    if (run.spec && digest !== run.version.digest && !(isNew && order.kind === "resume" && order.force))
      throw flowChanged();
    const [leg, version, { flags }] = [order.id, { graph, digest }, order];
    if (isNew && order.kind === "resume")
      this.append({ type: "flow.resumed", leg, version, flags, answer: order.answer });
    else if (isNew) {
      const spec = { runId: runIdOf(options.key, name), flowName: name, runTitle: title, flowPath, cwd, input, flags };
      this.append({ type: "flow.started", leg, version, spec });
    }
    this.openDirectory();
    // Listed first, so that a run whose start has been reported can always be found.
    await options.store.summarize(run);
    await this.commit();
  };

  walk = (): Promise<RunEnding | undefined> => walk(this.leg!, this.run.version.graph, this.run.root, this.crew);

  tell(event: StepEvent): void {
    if (event.type !== "pause") this.loading.abort();
    this.crew.tell(event);
  }

  async refuse(error: Failure): Promise<void> {
    if (this.order.id === this.run.leg.id) return this.end({ status: "interrupted", error });
    await this.dismiss();
    await this.commit({ type: "flow.refused", leg: this.order.id, error });
    await this.options.store.remove(this.order.id);
  }

  async end({ status, error, waitingOn }: RunEnding): Promise<void> {
    const { run, order, leg, options } = this;
    if (order.kind !== "cancel" && order.id !== run.leg.id) return this.refuse(error!);
    await leg?.code.close();
    await Promise.all([...run.bindings.values()].map((binding) => this.retire(binding.bundleId)));
    await this.commit();
    // The directory is whole before anybody is told of the end.
    const event: FlowEvent = { type: "flow.ended", leg: order.id, status, error, waitingOn, at: Date.now() };
    const directory = this.openDirectory();
    this.take(event);
    await directory.finish(leg?.agents);
    await this.dismiss();
    await options.store.summarize(run);
    await this.batcher.commit(event);
    await options.store.remove(order.id);
  }

  release = async (): Promise<void> => {
    await this.dismiss();
    await this.commit();
  };

  async dispose(): Promise<void> {
    this.tell({ type: "leave" });
    this.directory?.stop();
    await this.dismiss();
  }

  private equip(order: LegOrder, cwd: string, flowPath: string): Leg {
    const { nursery, home } = this.options;
    const place = { ...order.caller, nursery, cwd };
    const onPrinted = (stream: "stdout" | "stderr", text: string) => {
      if (this.printedBytes > PRINTED_BYTES) return;
      const isLast = (this.printedBytes += text.length) > PRINTED_BYTES;
      this.append({
        type: "flow.printed",
        stream,
        text: isLast ? "\n[further output is left out]\n" : order.redact(text),
      });
    };
    const code = order.code({ ...place, home, onPrinted }, flowPath);
    for (const event of this.events) code.tell(event);
    return {
      run: this.run,
      code,
      agents: order.agents(cwd),
      place,
      home,
      stepMs: order.stepMs,
      append: (change) => this.append(change),
      commit: () => this.commit(),
      retireAgentsOf: (branch: Scope) => branch.sessions.forEach((bundleId) => void this.retire(bundleId)),
    };
  }

  /** An agent that cannot be reached is not ours to stop. */
  private retire(bundleId: string): Promise<void> {
    const retire = () => this.leg?.agents.retire(this.run.bindings.get(bundleId)!).catch(ignoreRejection);
    const retired = Promise.resolve(this.retiring.get(bundleId)).then(retire);
    this.retiring.set(bundleId, retired);
    return retired;
  }

  private async dismiss(): Promise<void> {
    const { leg } = this;
    this.leg = undefined;
    await leg?.code.close();
    await leg?.agents.close();
  }

  private openDirectory(): RunDirectory {
    const path = join(this.options.outputRoot, this.run.state.runId);
    return (this.directory ??= new RunDirectory(path, this.run, this.events, (error) =>
      this.report?.({ type: "broken", error }),
    ));
  }

  private append(change: FlowChange): void {
    const event = { ...change, at: Date.now() };
    this.take(event);
    this.batcher.append(event);
  }

  private commit(...changes: FlowChange[]): Promise<void> {
    for (const change of changes) this.append(change);
    return this.batcher.commit();
  }

  private take(event: FlowEvent): void {
    this.run.apply(event);
    this.events.push(event);
    this.leg?.code.tell(event);
    this.directory?.updateSoon();
  }
}

function requireTurn(order: LegOrder, { leg, spec, state, ending }: Run): void {
  if (order.legs !== leg.count || (spec && state.status === "running"))
    throw runtimeError(
      "FLOW_ALREADY_RESUMED",
      "Somebody else has resumed the run meanwhile.",
      "`acpbus flow show` says where it stands.",
    );
  if (order.kind === "resume" && order.answer && !ending?.waitingOn)
    throw usageError(
      "The run waits at no checkpoint, so it takes no input.",
      "Leave out --input-json and --input-file.",
    );
}

function sizeOf(event: FlowEvent): number {
  if (event.type === "step.ended") return event.ending.output?.json?.length ?? 0;
  return "text" in event ? event.text.length : event.type === "step.acted" ? 2 * event.result.combinedOutput.length : 0;
}
