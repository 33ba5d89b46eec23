// Which fault strikes where and when. The seed decides all of it, but for which worker plays which part.
import { CLIENTS, SERVERS, WORKERS } from "./network.ts";
import { seeded } from "./random.ts";

export const SERVER_FAULTS = ["kill-server", "pause-server", "cut-server"];
/** After these a worker's heartbeat stops. */
export const SILENCING_FAULTS = ["kill-worker", "pause-supervisor", "pause-worker", "cut-worker"];
const KINDS = [...SERVER_FAULTS, ...SILENCING_FAULTS, "cut-worker-partly", "kill-agent", "cut-clients"];

export interface PlannedFault {
  kind: string;
  host: string;
  /** The other side of a partition. */
  from?: string[];
  startMs: number;
  lastsMs: number;
  /** It lasts until another worker has claimed one of the host's sessions, however slow the machine is. */
  untilTakeover?: boolean;
}

const SHORT_MS = [500, 6000] as const;
/** Longer than a takeover may take, so that the old owner's return does not cut a slow one short. */
const LONG_MS = [10_500, 14_000] as const;
/** The bus counts as healthy once its last fault has been over for this long. */
export const BUS_RECOVERY_MS = 3000;

export const endOf = ({ startMs, lastsMs }: PlannedFault) => startMs + lastsMs;

/** `owner` has pooled sessions. Pausing it comes first, so that every run brings a stale owner back. */
export function planFaults({ seed, faults, gapMs }, owner: string): PlannedFault[] {
  const random = seeded(seed, "faults");
  const workers = [...new Set([owner, ...WORKERS])];
  const plan: PlannedFault[] = [
    { kind: "pause-supervisor", host: owner, startMs: 1000, lastsMs: 9000, untilTakeover: true },
  ];
  // Kinds are dealt like cards, so that ten faults hold one of each.
  const deck = random.shuffled(KINDS.filter((kind) => kind !== plan[0].kind));
  let busSparedUntil = 0;
  for (let now = plan[0].startMs; plan.length < faults;) {
    now += random.between(gapMs / 4, (gapMs * 7) / 4 + 1);
    if (deck.length === 0) deck.push(...random.shuffled([...KINDS, "kill-worker"]));
    const active = plan.filter((fault) => endOf(fault) > now);
    const spared = (hosts: string[]) => hosts.filter((host) => !active.some((fault) => fault.host === host));
    // Now and then the quorum is lost, or the last worker.
    const isReckless = random.chance(0.15);
    const targetsOf = (kind: string) => {
      if (kind === "cut-clients") return spared([CLIENTS]);
      const [hosts, mustRemain] = SERVER_FAULTS.includes(kind) ? [spared(SERVERS), 2] : [spared(workers), 1];
      if (SERVER_FAULTS.includes(kind) && now < busSparedUntil) return [];
      return hosts.length > mustRemain || isReckless || kind === "kill-agent" ? hosts : [];
    };
    const index = deck.findIndex((kind) => targetsOf(kind).length > 0);
    if (index < 0) continue;
    const [kind] = deck.splice(index, 1);
    const host = random.pick(targetsOf(kind));
    const isLong = random.chance(SILENCING_FAULTS.includes(kind) ? 0.65 : 0.35);
    const lastsMs = kind === "kill-agent" ? 0 : random.between(...(isLong ? LONG_MS : SHORT_MS));
    const from = {
      "cut-server": SERVERS.filter((server) => server !== host),
      "cut-worker": SERVERS,
      "cut-worker-partly": random.shuffled(SERVERS).slice(random.between(1, 3)),
      "cut-clients": [random.pick(SERVERS)],
    }[kind];
    // Some deaths must meet a healthy bus, or the time of a takeover could not be measured.
    const isBusHealthy = !plan.some(
      (fault) => SERVER_FAULTS.includes(fault.kind) && endOf(fault) + BUS_RECOVERY_MS > now,
    );
    if (kind === "kill-worker" && isLong && isBusHealthy) busSparedUntil = now + lastsMs;
    plan.push({ kind, host, from, startMs: now, lastsMs });
  }
  return plan;
}
