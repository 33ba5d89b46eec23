import { setMaxListeners } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AcpbusError, messageOf } from "../../model/errors.ts";
import type { Case, Protocol } from "../format.ts";
import { runCheck } from "./checks.ts";
import { runStep } from "./steps.ts";
import { CaseFailure, CaseSkipped, type Entry, TOO_MUCH_OUTPUT } from "./traffic.ts";
import { type Conditions, Trial } from "./trial.ts";
import { at } from "./values.ts";

const EXIT_GRACE_MS = 1000;

/** acpx's case of an approved read looks for that name in this file. */
const STAND_IN_FILES = { "README.md": "A scratch project for acpbus's and acpx's conformance cases.\n" };

export interface RunOptions extends Conditions {
  /** The agent understands the scripted prompts. */
  scripted: boolean;
  /** Where the cases' own directories are made. */
  scratch: string;
  /** The directory of every case that brings no files. */
  cwd?: string;
  concurrency: number;
}

export interface Outcome {
  status: "passed" | "failed" | "skipped";
  durationMs: number;
  reason?: string;
  /** Of a failure in which the agent ran. */
  transcript?: Entry[];
}

/** How the agent's first start went in each version, which spares the starts that would end the same way. */
type FirstStarts = Map<Protocol, { handshake: unknown } | { obstacle: Error }>;

/** Runs each case on a new agent process, and reports them in order. When it settles, no process is left. */
export async function runCases(
  cases: Case[],
  options: RunOptions,
  report: (testCase: Case, outcome: Outcome) => void,
): Promise<void> {
  const firstStarts: FirstStarts = new Map();
  const halt = new AbortController();
  const signal = AbortSignal.any([options.signal, halt.signal]);
  // Each running case listens for its end and for a sleep's.
  setMaxListeners(2 * options.concurrency, signal);
  const finished = new Map<number, Outcome>();
  let [started, reported] = [0, 0];

  async function work(): Promise<void> {
    while (started < cases.length && !signal.aborted) {
      const index = started++;
      finished.set(index, await runCase(cases[index]!, { ...options, signal }, firstStarts));
      for (; finished.has(reported) && !signal.aborted; finished.delete(reported++))
        report(cases[reported]!, finished.get(reported)!);
    }
  }
  await Promise.all(Array.from({ length: options.concurrency }, () => work().catch((error) => halt.abort(error))));
  signal.throwIfAborted();
}

async function runCase(testCase: Case, options: RunOptions, firstStarts: FirstStarts): Promise<Outcome> {
  if (testCase.scripted && !options.scripted)
    return { status: "skipped", durationMs: 0, reason: "needs a scripted agent (--scripted)" };
  const trial = new Trial(testCase, directoryFor(testCase, options), options);
  const interrupt = () => void trial.connection?.kill();
  options.signal.addEventListener("abort", interrupt);
  try {
    await begin(trial, testCase, firstStarts);
    for (const step of testCase.steps ?? []) await runStep(trial, step);
    await sleep(testCase.timeouts?.settle_timeout_ms ?? 0, undefined, { signal: options.signal });
    if (trial.traffic.overflowed) throw new CaseFailure(TOO_MUCH_OUTPUT);
    for (const check of testCase.checks ?? []) await runCheck(trial, check);
    return { status: "passed", durationMs: trial.traffic.elapsedMs };
  } catch (error) {
    // The command could not be run at all, which says nothing of any case.
    if (error instanceof AcpbusError) throw error;
    const { elapsedMs: durationMs, entries } = trial.traffic;
    if (error instanceof CaseSkipped) return { status: "skipped", durationMs, reason: error.message };
    return { status: "failed", durationMs, reason: messageOf(error), transcript: trial.connection && entries };
  } finally {
    await trial.stop(options.signal.aborted ? 0 : EXIT_GRACE_MS);
    options.signal.removeEventListener("abort", interrupt);
  }
}

async function begin(trial: Trial, testCase: Case, firstStarts: FirstStarts): Promise<void> {
  const first = firstStarts.get(trial.protocol);
  if (first && "obstacle" in first) throw first.obstacle;
  if (first) requireCapabilities(testCase, first.handshake);
  const handshake = await trial.start().catch((error: Error) => {
    const obstacle =
      error instanceof CaseFailure ? new CaseFailure(`not tried, after a failed start: ${error.message}`) : error;
    if (!firstStarts.has(trial.protocol)) firstStarts.set(trial.protocol, { obstacle });
    throw error;
  });
  firstStarts.set(trial.protocol, { handshake });
  requireCapabilities(testCase, handshake);
}

function requireCapabilities({ capabilities = [], protocol = 1 }: Case, handshake: unknown): void {
  const advertised = at(handshake, protocol === 1 ? "agentCapabilities" : "capabilities");
  const lacking = capabilities.find((path) => !at(advertised, path));
  if (lacking) throw new CaseSkipped(`the agent does not advertise ${lacking}`);
}

function directoryFor({ files }: Case, { cwd, scratch }: RunOptions): string {
  if (cwd !== undefined && !files) return cwd;
  const directory = mkdtempSync(join(scratch, "case-"));
  for (const [path, content] of Object.entries({ ...STAND_IN_FILES, ...files })) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  }
  return directory;
}
