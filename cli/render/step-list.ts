import type { Run } from "../../model/flow/run.ts";
import type { FlowStepRecord } from "../../model/flow/state.ts";
import { clipped, inertLine } from "../../model/inert.ts";
import { describeCost, tokenCell } from "./usage.ts";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 120;
const SHOWN_RUNNING = 10;

export const secondsOf = ({ startedAt, finishedAt }: Pick<FlowStepRecord, "startedAt" | "finishedAt">): string =>
  `${((Date.parse(finishedAt) - Date.parse(startedAt)) / 1000).toFixed(1)}s`;

export function describeStep(step: FlowStepRecord): string {
  const { outcome, attemptId, usage, error } = step;
  const tokens = tokenCell(usage?.tokens, "totalTokens");
  const facts = [
    secondsOf(step),
    tokens && `${tokens} tokens`,
    describeCost(usage?.cost),
    error && `${outcome}: ${clipped(error, 200)}`,
  ];
  return inertLine(
    `${outcome === "ok" ? "✓" : "✗"} ${attemptId.replace(/#1$/, "")}  ${facts.filter(Boolean).join(" · ")}`,
  );
}

/** A run's steps on the terminal: a line for each that has ended, and under them the running ones, redrawn. */
export class StepList {
  private readonly run: Run;
  private readonly timer = setInterval(() => this.draw(), FRAME_MS).unref();
  private drawn = 0;
  private frame = 0;
  private isPaused = false;

  constructor(run: Run) {
    this.run = run;
  }

  ended(): void {
    this.erase();
    process.stderr.write(`${describeStep(this.run.state.steps.at(-1)!)}\n`);
  }

  erase(): void {
    if (this.drawn > 0) process.stderr.write(`\x1b[${this.drawn}A\r\x1b[J`);
    this.drawn = 0;
  }

  pauseUntil(over: Promise<unknown>): void {
    this.erase();
    this.isPaused = true;
    void over.then(() => (this.isPaused = false));
  }

  stop(): void {
    this.erase();
    clearInterval(this.timer);
  }

  private draw(): void {
    if (this.isPaused) return;
    const [running, mark] = [[...this.run.open.values()], FRAMES[this.frame++ % FRAMES.length]];
    const lines = running
      .slice(0, SHOWN_RUNNING)
      .map(({ nodeId, at }) => `${mark} ${nodeId} (${Math.floor((Date.now() - at) / 1000)}s)`);
    if (running.length > SHOWN_RUNNING) lines.push(`  and ${running.length - SHOWN_RUNNING} more`);
    this.erase();
    // With wrapping off, each takes one row, however wide it is.
    process.stderr.write(`\x1b[?7l${lines.map((line) => `${inertLine(line)}\n`).join("")}\x1b[?7h`);
    this.drawn = lines.length;
  }
}
