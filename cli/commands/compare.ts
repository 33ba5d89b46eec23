import { runTrial, type Trial } from "../../client/compare.ts";
import { usageError } from "../../model/errors.ts";
import type { Worktree, WorktreeDiff, WorktreeFate } from "../../model/session.ts";
import { randomId } from "../../transport/system/random.ts";
import { addWorktree, dismissWorktree } from "../../transport/system/worktree.ts";
import type { Context } from "../context.ts";
import { readPrompt } from "../prompt-input.ts";
import { clipped } from "../../model/inert.ts";
import { table } from "../render/table.ts";
import { describeCost, tokenCell } from "../render/usage.ts";
import { EXIT_INTERRUPTED } from "../show-turn.ts";
import { sessionOptions, settingsOf, workFor } from "../work-options.ts";
import { requireExec } from "./exec.ts";

interface Entrant extends Trial {
  agent: string;
  diff?: WorktreeDiff;
  /** Set if the worktree holds changes, and so was kept. */
  worktree?: string;
}

const DEFAULT_TIMEOUT_MS = 300_000;
const MESSAGE_CHARS = 200;
const EXIT_CODES = [
  ["error", 1],
  ["permission_denied", 5],
  ["cancelled", 3],
] as const;

export async function compare(context: Context): Promise<number> {
  const { args, flags, invocation, cwd, output } = context;
  requireExec(context);
  if (flags.agent !== undefined)
    throw usageError("`compare` takes its agents as arguments, not with --agent.", "Name custom agents in the config.");
  const split = args.length - (invocation.literal ?? (flags.file === undefined ? 1 : 0));
  if (split < 1)
    throw usageError(
      "Name at least one agent, and then the prompt.",
      "For example: acpbus compare codex claude 'explain this repository'",
    );
  const names = args.slice(0, split);
  const prompt = await readPrompt(context, args.slice(split));
  const [options, settings] = [sessionOptions(context), settingsOf(context)];
  // A bad flag is the command's error. One agent that cannot be installed is only that agent's.
  await workFor(context, { agent: { key: "", argv: [], spelling: "" } });
  const interrupt = new AbortController();
  process.on("SIGINT", () => (interrupt.signal.aborted ? process.exit(EXIT_INTERRUPTED) : interrupt.abort()));

  async function enter(name: string, worktree?: Worktree): Promise<Entrant> {
    const agent = context.agentNamed(name);
    const prepare = async () => {
      const { caller, options: run } = await workFor(context, { agent });
      return {
        kind: "prompt",
        prompt,
        settings,
        caller,
        options: { ...run, timeoutMs: run.timeoutMs ?? DEFAULT_TIMEOUT_MS },
      } as const;
    };
    let fate: WorktreeFate | undefined;
    const onWorktree = flags.parallel && !worktree ? (told: WorktreeFate) => (fate = told) : undefined;
    const spec = { agent: agent.key, cwd: worktree?.cwd ?? cwd, options };
    const trial = await runTrial(spec, prepare, { ...context.route, onWorktree }, interrupt.signal);
    if (worktree) fate = await dismissWorktree(worktree, { diff: true });
    return { agent: name, ...trial, diff: fate?.diff, worktree: fate?.kept };
  }

  const entrants: Entrant[] = [];
  if (flags.parallel) {
    // Another host makes its own.
    const make = (name: string) =>
      flags.on === undefined ? addWorktree(cwd, context.home, `${name.slice(-24)}-${randomId(4)}`) : undefined;
    const worktrees = await Promise.all(names.map(make));
    entrants.push(...(await Promise.all(worktrees.map((worktree, index) => enter(names[index]!, worktree)))));
  } else for (const name of names) entrants.push(await enter(name));

  await output.result({
    json: entrants.map(rowOf),
    text: describe(entrants),
    quiet: entrants.map(({ agent, status }) => `${agent}\t${status}`),
  });
  if (interrupt.signal.aborted) return EXIT_INTERRUPTED;
  return EXIT_CODES.find(([status]) => entrants.some((entrant) => entrant.status === status))?.[1] ?? 0;
}

const brief = (text: string) => clipped(text.trim().replaceAll(/\s+/g, " "), MESSAGE_CHARS);

function rowOf({ agent, status, outcome, reply, wallMs, diff, worktree }: Entrant) {
  const { stopReason, usage, cost, error, permissions, _meta } = outcome;
  return {
    agent,
    status,
    stop_reason: stopReason ?? null,
    wall_ms: wallMs,
    input_tokens: usage?.inputTokens ?? null,
    output_tokens: usage?.outputTokens ?? null,
    total_tokens: usage?.totalTokens ?? null,
    tokens_partial: usage?.partial,
    cost: cost ?? null,
    final_message: brief(reply),
    error: error ? brief(error.message) : null,
    permission_requests: permissions?.requested ?? 0,
    permission_denied: (permissions?.denied ?? 0) + (permissions?.unanswerable ?? 0),
    _meta,
    ...(diff && { diff, worktree: worktree ?? null }),
  };
}

function describe(entrants: Entrant[]): string[] {
  const header = [
    "agent",
    "status",
    "wall_ms",
    "input",
    "output",
    "total",
    "cost",
    "permissions",
    "stop_reason",
    "final_message",
    "error",
  ];
  const rows = entrants.map((entrant) => {
    const [row, { usage, cost }] = [rowOf(entrant), entrant.outcome];
    const tokens = (["inputTokens", "outputTokens", "totalTokens"] as const).map((kind) => tokenCell(usage, kind));
    const money = cost && describeCost({ [cost.currency]: cost.amount });
    return [
      row.agent,
      row.status,
      row.wall_ms,
      ...tokens,
      money,
      `${row.permission_denied}/${row.permission_requests}`,
      row.stop_reason,
      clipped(row.final_message, 80) || null,
      row.error,
    ];
  });
  const diffs = entrants.flatMap(({ agent, diff, worktree }) => {
    if (!diff) return [];
    const summary =
      diff.files.length > 0 ? `${diff.files.length} changed, +${diff.insertions} -${diff.deletions}` : "no changes";
    return [
      "",
      `${agent}: ${summary}${worktree ? `, kept in ${worktree}` : ""}`,
      ...(diff.patch ? [diff.patch.trimEnd()] : []),
    ];
  });
  return [...table(header, rows), ...diffs];
}
