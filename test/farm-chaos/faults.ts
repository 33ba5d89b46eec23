// Carries out a schedule.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ProcessFamily } from "../support/processes.ts";
import type { Farm } from "./farm.ts";
import type { Fault } from "./history.ts";
import { WORKERS } from "./network.ts";
import type { PlannedFault } from "./schedule.ts";
import { drained, sleepUntil } from "./wait.ts";

export interface Observations {
  /** By pooled session, the host that claimed it last. */
  owners: Map<string, string>;
  /** The sessions that are in a turn. */
  busy: Set<string>;
  /** By pid, the session of each agent that has answered a prompt. */
  agents: Map<number, string>;
}

export async function inflict(
  plan: PlannedFault[],
  began: number,
  farm: Farm,
  seen: Observations,
  say: (text: string) => void,
): Promise<Fault[]> {
  const faults: Fault[] = [];
  const carryOut = async ({ kind, host, from, lastsMs, untilTakeover }: PlannedFault) => {
    const owned = [...seen.owners.keys()].filter((session) => seen.owners.get(session) === host);
    const fault: Fault = { kind, host, from, start: Date.now(), end: Infinity };
    const heal = await strike(fault, farm, seen);
    const what = `${kind} ${fault.host}${from ? ` from ${from.join(", ")}` : ""}`;
    if (!heal) return say(`${what}: left out, as no agent is running`);
    say(`#${faults.push(fault)} ${what}${lastsMs ? ` for ${(lastsMs / 1000).toFixed(1)} s` : ""}`);
    await sleep(lastsMs);
    if (untilTakeover) await drained(() => Number(owned.every((session) => seen.owners.get(session) === host)));
    await heal();
    fault.end = Date.now();
  };
  // A host suffers one fault at a time, even when the one before has overrun.
  const lastOn: Record<string, Promise<void>> = {};
  for (const planned of plan) {
    const due = Promise.all([lastOn[planned.host], sleepUntil(began + planned.startMs)]);
    lastOn[planned.host] = due.then(() => carryOut(planned));
  }
  await Promise.all(Object.values(lastOn));
  return faults;
}

/** Gives the way to heal it, or nothing if there was nothing to strike. */
async function strike(fault: Fault, farm: Farm, seen: Observations): Promise<(() => unknown) | undefined> {
  const service = farm.services[fault.host];
  switch (fault.kind) {
    case "kill-server":
    case "kill-worker":
      await service.kill();
      return () => service.start();
    case "pause-server":
    case "pause-supervisor":
      service.signal("SIGSTOP");
      return () => service.signal("SIGCONT");
    case "pause-worker": {
      service.signal("SIGSTOP");
      const family = new ProcessFamily(farm.homeOf(fault.host));
      // An agent that the supervisor has suspended is the supervisor's to continue.
      const running = family.list().filter(({ pid }) => pid !== service.pid && !isStopped(pid));
      const paused = family.signal(pidsOf(running), "SIGSTOP");
      return () => [family.signal(paused, "SIGCONT"), service.signal("SIGCONT")];
    }
    case "kill-agent":
      return killAgent(fault, farm, seen) ? () => {} : undefined;
    default: {
      const heal = await farm.network.partition(fault.host, fault.from!);
      return async () => (fault.dropped = await heal());
    }
  }
}

/** One in a turn if there is one, and on the fault's host if it has one. */
function killAgent(fault: Fault, farm: Farm, { agents, busy }: Observations): boolean {
  const candidates = [...new Set([fault.host, ...WORKERS])].flatMap((host) => {
    const family = new ProcessFamily(farm.homeOf(host));
    // One that is still starting would fail its turn in another way, which the checker would have to allow.
    const started = family.list().filter(({ pid, command }) => agents.has(pid) && command.includes("agent.mjs"));
    return started.map(({ pid }) => ({ pid, family, host, session: agents.get(pid)! }));
  });
  const victim = candidates.find(({ session }) => busy.has(session)) ?? candidates[0];
  if (!victim?.family.signal([victim.pid], "SIGKILL").length) return false;
  Object.assign(fault, { host: victim.host, session: victim.session });
  return true;
}

const pidsOf = (processes: { pid: number }[]) => processes.map(({ pid }) => pid);

function isStopped(pid: number) {
  try {
    return /^State:\s+T/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
  } catch {
    return false;
  }
}
