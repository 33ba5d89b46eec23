// Runs cases on the faulty agent over streams in this process, which costs no process start.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { runCases } from "../../conformance/runner/run.ts";
import { serve } from "./faulty-agent.mjs";

/** Gives each case's outcome, and how many agents were started. */
export async function runOn(fault, cases, options = {}) {
  const stored = new Map();
  let starts = 0;
  const agent = {
    authMethod: (offered) => offered[0]?.id,
    async start() {
      starts++;
      const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
      let exit;
      const exited = new Promise((resolve) => (exit = (code) => void setImmediate(resolve, { code, signal: null })));
      serve({ stdin, stdout, stderr, exit }, fault, stored);
      return { stdin, stdout, stderr, exited, kill: async () => exit(137) };
    },
  };
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "acpbus-test-")));
  const { signal } = new AbortController();
  const usual = { scripted: true, permissionMode: "approve-all", startupMs: 30_000, concurrency: 8 };
  const outcomes = [];
  try {
    await runCases(cases, { ...usual, agent, scratch, signal, ...options }, ({ id }, outcome) =>
      outcomes.push({ id, ...outcome }),
    );
  } finally {
    rmSync(scratch, { recursive: true });
  }
  return { outcomes, starts };
}

/** "passed", or the status and its reason. */
export async function verdictOf(fault, testCase, options?) {
  const [{ status, reason }] = (await runOn(fault, [testCase], options)).outcomes;
  return reason ? `${status}: ${reason}` : status;
}
