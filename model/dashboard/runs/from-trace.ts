import { joinCommandLine } from "../../command-line.ts";
import type { StepOutcome } from "../../flow/state.ts";
import { isObject } from "../../wire.ts";
import { stringOf } from "./plan.ts";
import { readable, type Recording, type StepRecord, type Text } from "./recording.ts";

type Fields = Record<string, unknown>;

const FAILURES = ["failed", "timed_out", "cancelled", "interrupted"] as const;

const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {});
const failureNamed = (name: unknown): Exclude<StepOutcome, "ok"> => FAILURES.find((each) => each === name) ?? "failed";
const errorOf = ({ error }: Fields) => (typeof error === "string" ? { message: error } : undefined);

/** Folds a run directory's files into a recording. Anybody may have written them, so no field is taken on trust. */
export class TraceFold {
  private readonly recording: Recording;
  private readonly readFile: (path: string) => Promise<string>;
  /** Attempts that have not ended, each with its step's id. */
  private readonly open = new Map<string, string>();
  /** Checkpoints that no resume has passed, by step. */
  private readonly checkpoints = new Map<string, StepRecord>();
  /** By session, its last line that belongs to an earlier turn. */
  private readonly spoken = new Map<string, number>();
  private at = 0;
  private legBegan = 0;

  constructor(recording: Recording, readFile: TraceFold["readFile"]) {
    [this.recording, this.readFile] = [recording, readFile];
  }

  /** Takes one line of `trace.ndjson`, and says whether it could be understood. */
  addLine(line: unknown): boolean {
    if (!isObject(line) || typeof line.type !== "string") return false;
    const { recording, open } = this;
    const [payload, attemptId, nodeId] = [fieldsOf(line.payload), stringOf(line.attemptId), stringOf(line.nodeId)];
    const at = (this.at = Date.parse(stringOf(line.at) ?? "") || this.at);
    if (line.type.startsWith("run_")) this.addRunLine(line.type, { ...payload, runId: line.runId });
    else if (line.type === "node_started") {
      if (attemptId === undefined || nodeId === undefined || recording.steps.has(attemptId)) return false;
      open.set(attemptId, nodeId);
      recording.add({ type: "started", at, attemptId, nodeId });
    } else if (attemptId !== undefined && open.has(attemptId)) {
      const step = recording.steps.get(attemptId);
      if (step) this.describe(step, payload);
      if (line.type !== "node_outcome") return true;
      const outcome = payload.outcome === "ok" ? "ok" : failureNamed(payload.outcome);
      recording.add({ type: "ended", at, attemptId, outcome });
      if (step?.conversation) step.conversation.last ??= step.conversation.first - 1;
      if (step && outcome === "ok" && payload.nodeType === "checkpoint")
        this.checkpoints.set(open.get(attemptId)!, step);
      open.delete(attemptId);
    } else return line.type !== "node_outcome";
    return true;
  }

  /** Takes `projections/live.json`. The trace does not say that a run waits. */
  addProjection(projection: unknown): void {
    const { head } = this.recording;
    const live = fieldsOf(projection);
    this.name(live);
    const nodeId = stringOf(live.waitingOn) ?? "";
    // It is written apart from the trace, and may be a leg behind.
    const isCurrent = Date.parse(stringOf(live.updatedAt) ?? "") > this.legBegan && this.checkpoints.has(nodeId);
    if (live.status !== "waiting" || head.status !== "running" || !isCurrent) return;
    this.wait(nodeId);
    head.waitingOn = { nodeId, summary: stringOf(live.statusDetail) ?? nodeId };
  }

  /** Takes the run's names from any of its files that has them. */
  name(file: unknown): void {
    const { head } = this.recording;
    for (const key of ["runId", "flowName", "runTitle", "flowPath"] as const)
      head[key] ||= stringOf(fieldsOf(file)[key]) ?? "";
  }

  private addRunLine(type: string, payload: Fields): void {
    const { recording, at, checkpoints } = this;
    const { head, own } = recording;
    const [asking] = checkpoints.keys();
    // A run that rests between two legs, with no word of an end, was waiting.
    const rests = type === "run_resumed" || (payload.status === "cancelled" && this.open.size === 0);
    if (rests && head.status === "running" && asking !== undefined) this.wait(asking);
    if (type === "run_started" || type === "run_resumed") {
      const answered = head.waitingOn?.nodeId;
      if (answered !== undefined) checkpoints.get(answered)!.texts.answer = this.outputOf(payload);
      if (answered !== undefined) checkpoints.delete(answered);
      own.texts.input ??= this.artifact(payload.inputArtifact);
      this.name(payload);
      this.legBegan = at;
      recording.add({ type: "began", at });
    } else if (type === "run_completed" || type === "run_failed") {
      const status = type === "run_completed" ? "completed" : failureNamed(payload.status);
      recording.add({ type: "stopped", at, status });
      head.error = errorOf(payload);
    }
  }

  private wait(nodeId: string): void {
    const { recording } = this;
    recording.add({ type: "stopped", at: recording.moments.at(-1)!.at, status: "waiting", waitingOn: nodeId });
    recording.head.waitingOn = { nodeId, summary: nodeId };
  }

  /** The lines of an attempt name the same things by the same keys, and its last repeats most of them. */
  private describe(step: StepRecord, payload: Fields): void {
    const { texts } = step;
    const { command, args, exitCode } = fieldsOf(payload.action);
    if (typeof command === "string")
      texts.command = joinCommandLine([command, ...(Array.isArray(args) ? args : []).map(readable)]);
    if (typeof exitCode === "number") step.exitCode = exitCode;
    texts.prompt ??= this.artifact(payload.promptArtifact);
    texts.reply = this.artifact(payload.rawResponseArtifact) ?? texts.reply;
    texts.stdout ??= this.artifact(payload.stdoutArtifact);
    texts.stderr ??= this.artifact(payload.stderrArtifact);
    texts.output ??= this.outputOf(payload);
    step.error ??= errorOf(payload);
    const session = stringOf(payload.sessionId);
    if (session === undefined) return;
    const { eventStartSeq: first, eventEndSeq: last } = fieldsOf(payload.conversation);
    step.conversation ??= { session, first: (this.spoken.get(session) ?? 0) + 1 };
    if (typeof first !== "number" || typeof last !== "number") return;
    const isFirstTurn = step.conversation.last === undefined;
    step.conversation = { session, first: isFirstTurn ? first : step.conversation.first, last };
    this.spoken.set(session, last);
  }

  private outputOf({ outputInline, outputArtifact }: Fields): Text | undefined {
    return outputInline === undefined ? this.artifact(outputArtifact) : () => readable(outputInline);
  }

  private artifact(reference: unknown): Text | undefined {
    const path = stringOf(fieldsOf(reference).path);
    return path === undefined ? undefined : () => this.readFile(path);
  }
}
