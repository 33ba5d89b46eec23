import { createHash } from "node:crypto";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { camelCased, diskRecord } from "../../model/acpx/record.ts";
import { type Artifact, manifestOf, sessionPaths, snapshotOf, Trace } from "../../model/flow/bundle.ts";
import type { FlowEvent } from "../../model/flow/events.ts";
import type { Run } from "../../model/flow/run.ts";
import type { FlowRunState, FlowSessionBinding } from "../../model/flow/state.ts";
import { isoTime } from "../../model/time.ts";
import { Transcript } from "../../model/transcript.ts";
import { linesOf } from "../../model/wire.ts";
import { makePrivateDirectory, writePrivateFile } from "../../transport/system/home.ts";
import type { Agents } from "./agents.ts";

const UPDATE_MS = 200;
/** The projections grow with the run, so they are given no more than this share of its time. */
const TIME_SHARE = 0.02;

const pretty = (value: unknown) => `${JSON.stringify(value, null, 2)}\n`;

/** A run's directory, in acpx's layout. It is written from the run's events alone, afresh by each supervisor. */
export class RunDirectory {
  readonly path: string;
  private readonly run: Run;
  private readonly events: FlowEvent[];
  private readonly onError: (error: unknown) => void;
  private readonly trace: Trace;
  private readonly artifacts = new Set<string>();
  private traced = 0;
  private timer?: NodeJS.Timeout;
  private pauseMs = UPDATE_MS;

  constructor(path: string, run: Run, events: FlowEvent[], onError: (error: unknown) => void) {
    [this.path, this.run, this.events, this.onError] = [path, run, events, onError];
    this.trace = new Trace(run.state.runId, (content, extension) => this.artifact(content, extension));
    for (const folder of ["artifacts", "projections", "sessions"]) makePrivateDirectory(join(path, folder));
    this.write("trace.ndjson", "");
    this.update();
  }

  updateSoon(): void {
    if (this.run.state.status !== "running") return;
    this.timer ??= setTimeout(() => {
      try {
        this.update();
      } catch (error) {
        this.onError(error);
      }
    }, this.pauseMs);
  }

  /** Nothing is written after this, unless the run is resumed. */
  async finish(agents: Agents | undefined): Promise<void> {
    this.update();
    for (const binding of agents ? this.run.bindings.values() : []) {
      // A session that was pruned, or whose farm is down, must not keep the run from ending.
      await this.writeSession(binding, agents!).catch(() => {});
    }
  }

  stop(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  projection(): FlowRunState {
    const { state } = this.run;
    return { ...state, steps: state.steps.map((step) => ({ ...step, trace: this.trace.of(step.attemptId) })) };
  }

  private update(): void {
    this.stop();
    const { run, trace } = this;
    const lines = this.events.slice(this.traced).flatMap((event) => trace.linesOf(event));
    this.traced = this.events.length;
    appendFileSync(join(this.path, "trace.ndjson"), lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    const began = performance.now();
    const whole = this.projection();
    const { input: _input, outputs: _outputs, results: _results, steps, ...live } = whole;
    const files = {
      "flow.json": snapshotOf(run),
      "manifest.json": manifestOf(run),
      "projections/run.json": whole,
      "projections/live.json": live,
      "projections/steps.json": steps,
    };
    for (const [name, value] of Object.entries(files)) this.write(name, pretty(value));
    this.pauseMs = Math.max(UPDATE_MS, (performance.now() - began) / TIME_SHARE);
  }

  private async writeSession(binding: FlowSessionBinding, agents: Agents): Promise<void> {
    const { bindingPath, recordPath, eventsPath } = sessionPaths(binding);
    makePrivateDirectory(join(this.path, bindingPath, ".."));
    this.write(bindingPath, pretty(binding));
    const [{ state, records }, transcript] = [await agents.logOf(binding), new Transcript()];
    this.write(eventsPath, "");
    let seq = 0;
    for await (const record of records) {
      transcript.add(record);
      const lines = record.events.flatMap((event) => {
        if (event.type !== "wire" || !this.trace.requests.has(event.requestId ?? "")) return [];
        const about = `"at":"${isoTime(record.at)}","direction":"${event.from === "agent" ? "inbound" : "outbound"}"`;
        return linesOf(event).map((line) => `{"seq":${++seq},${about},"message":${line}}\n`);
      });
      if (lines.length > 0) appendFileSync(join(this.path, eventsPath), lines.join(""));
    }
    this.write(recordPath, pretty(camelCased(diskRecord(state, transcript, false))));
  }

  private artifact(content: string, extension: "txt" | "json"): Artifact {
    const sha256 = createHash("sha256").update(content).digest("hex");
    const path = `artifacts/sha256-${sha256}.${extension}`;
    if (!this.artifacts.has(path)) writeFileSync(join(this.path, path), content, { mode: 0o600 });
    this.artifacts.add(path);
    return {
      path,
      mediaType: extension === "txt" ? "text/plain" : "application/json",
      bytes: Buffer.byteLength(content),
      sha256,
    };
  }

  private write(name: string, content: string): void {
    writePrivateFile(join(this.path, name), content);
  }
}
