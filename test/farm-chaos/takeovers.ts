import type { History } from "./history.ts";
import { BUS_RECOVERY_MS, SERVER_FAULTS, SILENCING_FAULTS } from "./schedule.ts";
import { groupBy, turnsOf } from "./turns.ts";

export const TAKEOVER_TARGET_MS = 10_000;

export interface Takeover {
  seq: number;
  /** The kind of fault that had silenced the old owner, if one had. */
  after?: string;
  ms?: number;
  onHealthyBus?: boolean;
}

/** The claims of a session whose owner, on another host, had not let it go. */
export function takeoversOf({ log, faults, prompts }: History): Takeover[] {
  const [turns, promptsOf] = [turnsOf(log), groupBy(prompts, ({ session }) => session)];
  const owners = new Map<string, { host?: string; since: number }>();
  const takeovers: Takeover[] = [];
  for (const { seq, session, stored, host, events } of log) {
    for (const { type } of events) {
      if (type === "owner.released") owners.delete(session);
      if (type !== "owner.claimed") continue;
      const old = owners.get(session);
      owners.set(session, { host, since: stored });
      if (!old || old.host === host) continue;
      const cause = faults.find(
        ({ kind, host, start, end }) =>
          SILENCING_FAULTS.includes(kind) && host === old.host && start < stored && stored < end + BUS_RECOVERY_MS,
      );
      // A host that is back soon gives its sessions up itself, which says nothing of how fast its death is noticed.
      if (!cause || (cause.end < stored && cause.end - cause.start < TAKEOVER_TARGET_MS)) {
        takeovers.push({ seq });
        continue;
      }
      // Nobody claims a session that has no work, so the clock starts no earlier than its oldest waiting prompt.
      const waiting = promptsOf.get(session)?.find(({ requestId = "" }) => turns.get(requestId)?.ends[0]?.seq >= seq);
      const from = Math.max(cause.start, old.since, Math.min(waiting?.sent ?? 0, stored));
      const onHealthyBus = !faults.some(
        ({ kind, start, end }) => SERVER_FAULTS.includes(kind) && start < stored && end + BUS_RECOVERY_MS > from,
      );
      takeovers.push({ seq, after: cause.kind, ms: stored - from, onHealthyBus });
    }
  }
  return takeovers;
}
