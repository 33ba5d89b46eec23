// The work that is measured. Every sample checks its output, so a fast wrong answer fails the benchmark.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { processTrees, type Timed, waitUntil } from "./processes.ts";
import type { Sandbox } from "./sandbox.ts";

export interface Row {
  work: string;
  unit?: "MB";
  /** How many times better than acpx. */
  target?: number;
  /** Adds lines for `node -e 0`, sampled in the same rounds, and for the distance from it. */
  maxMsAboveNode?: number;
  samples: number;
  /** For rows where acpx is too slow to be sampled as often. */
  acpxSamples?: number;
  /** Uses steps that an agent given by `--agent` is not expected to know. */
  fixtureOnly?: boolean;
  prepare?(sandbox: Sandbox): Promise<unknown>;
  sample(sandbox: Sandbox, round: number): Promise<number>;
}

export const SESSION = "main";
const UPDATES = 100_000;
const MIXED_ROUNDS = 400;
const QUEUED_PROMPTS = 15;
const LIVE_SESSIONS = 20;

export const rows: Row[] = [
  {
    work: "Warm prompt",
    target: 15,
    maxMsAboveNode: 45,
    samples: 21,
    acpxSamples: 7,
    prepare: warmSession,
    sample: async (sandbox, round) => printed(await sandbox.prompt(SESSION, `echo turn ${round}`), `turn ${round}\n`),
  },
  {
    work: "`status`",
    target: 2.5,
    samples: 11,
    prepare: warmSession,
    sample: async (sandbox) => printedOnce(await sandbox.run("json", "status", "-s", SESSION), '"acpxRecordId"'),
  },
  {
    work: "`exec`",
    target: 2.5,
    samples: 11,
    prepare: (sandbox) => sandbox.run("quiet", "exec", "echo warm"),
    sample: async (sandbox) => printed(await sandbox.run("quiet", "exec", "echo hello"), "hello\n"),
  },
  {
    work: "`sessions new` and a first prompt, nothing running",
    target: 3,
    samples: 5,
    acpxSamples: 3,
    prepare: (sandbox) => startFromCold(sandbox, "first-ever"),
    sample: (sandbox, round) => startFromCold(sandbox, `cold-${round}`),
  },
  {
    work: "100,000 updates in a session, stored durably",
    target: 40,
    samples: 5,
    acpxSamples: 1,
    prepare: warmSession,
    sample: async (sandbox) => printed(await sandbox.prompt(SESSION, `stream ${UPDATES}`), numberedLines(UPDATES)),
  },
  {
    work: "100,000 updates in `exec`",
    target: 2.5,
    samples: 5,
    acpxSamples: 3,
    sample: async (sandbox) => printed(await sandbox.run("quiet", "exec", `stream ${UPDATES}`), numberedLines(UPDATES)),
  },
  {
    work: `Memory of ${LIVE_SESSIONS} live sessions, agents left out`,
    unit: "MB",
    target: 8,
    samples: 1,
    sample: weighLiveSessions,
  },
  {
    work: `Draining a queue of ${QUEUED_PROMPTS} prompts`,
    samples: 3,
    acpxSamples: 1,
    fixtureOnly: true,
    prepare: warmSession,
    sample: drainQueue,
  },
  {
    work: "10,000 mixed updates in a session, as text",
    samples: 5,
    acpxSamples: 1,
    fixtureOnly: true,
    prepare: warmSession,
    async sample(sandbox) {
      const turn = await sandbox.run("text", "prompt", "-s", SESSION, `mixed ${MIXED_ROUNDS}`);
      requireCount(turn.stdout, "缓存在写入之前就被读取了", 2 * MIXED_ROUNDS);
      return printedOnce(turn, "mixed done");
    },
  },
  {
    work: "`sessions list --local`",
    target: 2.5,
    samples: 11,
    prepare: warmSession,
    sample: async (sandbox) => printedOnce(await sandbox.run("text", "sessions", "list", "--local"), `\t${SESSION}\t`),
  },
  readOnly("`sessions show`", ["sessions", "show", SESSION], "historyEntries: 2"),
  readOnly("`sessions history`", ["sessions", "history", SESSION], "\tassistant\twarm"),
  readOnly("`sessions read`", ["sessions", "read", SESSION], "\tassistant\twarm"),
  readOnly("`config show`", ["config", "show"], '"defaultAgent"'),
  readOnly("`--help`", ["--help"], "Usage:"),
  {
    work: "`cancel` of a running turn",
    samples: 5,
    acpxSamples: 3,
    prepare: warmSession,
    sample: cancelRunningTurn,
  },
];

function readOnly(work: string, args: string[], expected: string): Row {
  return {
    work,
    target: 2.5,
    samples: 11,
    acpxSamples: 5,
    prepare: warmSession,
    sample: async (sandbox) => printedOnce(await sandbox.run("text", ...args), expected),
  };
}

export async function warmSession(sandbox: Sandbox): Promise<void> {
  await sandbox.newSession(SESSION);
  printed(await sandbox.prompt(SESSION, "echo warm"), "warm\n");
}

async function startFromCold(sandbox: Sandbox, session: string): Promise<number> {
  const creation = await sandbox.newSession(session);
  const promptMs = printed(await sandbox.prompt(session, "echo hello"), "hello\n");
  await sandbox.stopBackground();
  return creation.ms + promptMs;
}

/** Summed RSS of the client's background processes and their descendants, less the agents and theirs. */
async function weighLiveSessions(sandbox: Sandbox): Promise<number> {
  const agentPids: number[] = [];
  const waiting = Array.from({ length: LIVE_SESSIONS }, (_, index) => `live-${index}`);
  const startSessions = async () => {
    for (let session; (session = waiting.shift());) {
      await sandbox.newSession(session);
      agentPids.push(Number((await sandbox.prompt(session, "pid")).stdout));
    }
  };
  // Every lane must have stopped before a failure leads to clean-up, or a late session would be left running.
  for (const lane of await Promise.allSettled([startSessions(), startSessions(), startSessions()])) {
    if (lane.status === "rejected") throw lane.reason;
  }

  const everything = processTrees(await sandbox.client.backgroundPids(sandbox));
  const liveAgents = everything.filter(({ pid }) => agentPids.includes(pid)).length;
  if (liveAgents !== LIVE_SESSIONS) throw new Error(`Expected ${LIVE_SESSIONS} live agents, found ${liveAgents}`);
  const leftOut = new Set(processTrees(agentPids).map(({ pid }) => pid));
  return everything.reduce((sum, { pid, rssKb }) => (leftOut.has(pid) ? sum : sum + rssKb), 0) / 1024;
}

/** From the release of the turn that holds the queue until the last queued prompt has reached the agent. */
async function drainQueue(sandbox: Sandbox, round: number): Promise<number> {
  const [gate, ledger] = [`gate-${round}`, `ledger-${round}`];
  await sandbox.prompt(SESSION, "--no-wait", `until ${gate} ; echo released`);
  for (let index = 0; index < QUEUED_PROMPTS; index++) {
    await sandbox.prompt(SESSION, "--no-wait", `mark ${ledger} ${index} ; echo done`);
  }
  const readLedger = () =>
    existsSync(join(sandbox.folder, ledger)) ? readFileSync(join(sandbox.folder, ledger), "utf8") : "";
  if (readLedger() !== "") throw new Error("Queued prompts ran before the turn ahead of them had ended");

  const expected = numberedLines(QUEUED_PROMPTS);
  const started = performance.now();
  writeFileSync(join(sandbox.folder, gate), "");
  await waitUntil("the queue to drain", () => readLedger().length >= expected.length);
  return printed({ ms: performance.now() - started, stdout: readLedger() }, expected);
}

async function cancelRunningTurn(sandbox: Sandbox, round: number): Promise<number> {
  const marker = `running-${round}`;
  const cancelOnceRunning = async () => {
    await waitUntil("the turn to start", () => existsSync(join(sandbox.folder, marker)));
    return sandbox.run("text", "cancel", "-s", SESSION);
  };
  const [turn, cancel] = await Promise.all([
    sandbox.run("json", "prompt", "-s", SESSION, `echo started ; mark ${marker} yes ; sleep 60000`),
    cancelOnceRunning(),
  ]);
  printedOnce(turn, '"stopReason":"cancelled"');
  return printed(cancel, "cancel requested\n");
}

export const numberedLines = (count: number): string =>
  Array.from({ length: count }, (_, index) => `${index}\n`).join("");

/** The command's time, provided that this is exactly what it printed. */
export function printed({ ms, stdout }: Timed, expected: string): number {
  if (stdout !== expected) throw new Error(`Expected ${excerpt(expected)}, got ${excerpt(stdout)}`);
  return ms;
}

export function printedOnce({ ms, stdout }: Timed, part: string): number {
  requireCount(stdout, part, 1);
  return ms;
}

function requireCount(output: string, part: string, expected: number): void {
  const found = output.split(part).length - 1;
  if (found !== expected)
    throw new Error(`Expected ${expected} of ${excerpt(part)}, got ${found} in ${excerpt(output)}`);
}

const excerpt = (text: string): string =>
  text.length <= 400 ? JSON.stringify(text) : `${text.length} characters ending in ${JSON.stringify(text.slice(-200))}`;
