import { pruneSession } from "../../client/prune.ts";
import { usageError } from "../../model/errors.ts";
import { formatBytes } from "../../model/limits.ts";
import type { SessionState } from "../../model/session.ts";
import { isoTime } from "../../model/time.ts";
import { isRunning } from "../../transport/system/process-table.ts";
import { numberFlag } from "../arguments.ts";
import type { Context } from "../context.ts";

const DAY_MS = 86_400_000;

export async function prune(context: Context): Promise<void> {
  const { flags, agent } = context;
  const dryRun = flags["dry-run"] === true;
  const cutoff = Math.min(
    parseDate(flags.before),
    Date.now() - (numberFlag(flags, "older-than") ?? -Infinity) * DAY_MS,
  );
  const closed: SessionState[] = [];
  for await (const sessions of (await context.buses()).homes(flags.on)) {
    const isOld = (state: SessionState) => (state.closedAt ?? abandonedAt(state) ?? Infinity) < cutoff;
    for (const state of await sessions.stored((state) => state.spec.agent === agent.key && isOld(state))) {
      if (!dryRun) await pruneSession(sessions, state);
      closed.push(state);
    }
  }
  // A session whose agent never started was never listed, so its going is not reported either.
  const listed = closed.filter(({ acpSessionId, spec }) => acpSessionId && !spec.oneShot);
  const pruned = listed.map(({ spec }) => spec.id);
  const bytesFreed = listed.reduce((sum, { bytes }) => sum + bytes, 0);
  const count = `${pruned.length} session${pruned.length === 1 ? "" : "s"}`;
  const headline = dryRun
    ? `[DRY RUN] Would prune ${count}`
    : pruned.length > 0
      ? `Pruned ${count}, freed ${formatBytes(bytesFreed)}`
      : "No sessions pruned";
  await context.output.result({
    json: {
      action: dryRun ? "sessions_prune_dry_run" : "sessions_pruned",
      dryRun,
      count: pruned.length,
      bytesFreed,
      pruned,
    },
    text: [headline, ...listed.map(({ spec, closedAt }) => `  ${spec.id}\t${isoTime(closedAt)}`)],
    quiet: pruned,
  });
}

/** For the session of an `exec` that was killed after its turn, when the supervisor no longer watched it. */
function abandonedAt({ spec, openTurn, lastUsedAt }: SessionState): number | undefined {
  return spec.oneShot && "pid" in spec.oneShot && !openTurn && !isRunning(spec.oneShot) ? lastUsedAt : undefined;
}

/** Only ISO dates: guessing at 01/02/2027 could delete the wrong month. */
function parseDate(text: string | undefined): number {
  if (text === undefined) return Infinity;
  const day = text.slice(0, 10);
  const isRealDay =
    /^\d{4}-\d\d-\d\d$/.test(day) && Number.isFinite(Date.parse(text)) && isoTime(Date.parse(day)).startsWith(day);
  if (!isRealDay)
    throw usageError(`--before must be a date such as 2027-01-31 or 2027-01-31T12:00:00Z, not "${text}".`);
  return Date.parse(text);
}
