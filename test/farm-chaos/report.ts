import { AGENT_KILLED, INTERRUPTED, type Violation } from "./checker.ts";
import type { History } from "./history.ts";
import { type Takeover, TAKEOVER_TARGET_MS, takeoversOf } from "./takeovers.ts";
import { groupBy } from "./turns.ts";

const EXAMPLES_PER_RULE = 5;

/** `errors` are those that clients met and got past. They break no promise, but each kind deserves a look. */
export function report(history: History, violations: Violation[], errors: string[], subscriberKills: number): string {
  const { prompts, ledger, log, faults, subscriptions } = history;
  const told = (ending: string) => prompts.filter((prompt) => prompt.told === ending).length;
  const healed = Math.max(...faults.map(({ end }) => end));
  const takeovers = takeoversOf(history);
  const timed = takeovers.filter(({ after }) => after);
  const healthy = timed.filter(({ onHealthyBus }) => onHealthyBus);
  const rows = {
    Sent: prompts.length,
    "  before the last fault healed": prompts.filter(({ sent }) => sent < healed).length,
    Acknowledged: prompts.filter(({ requestId }) => requestId).length,
    Completed: told("completed"),
    Interrupted: told(INTERRUPTED),
    "Agent killed": told(AGENT_KILLED),
    "Ledger lines": ledger.length,
    "Log records": log.length,
    Events: log.reduce((sum, { published }) => sum + published.length, 0),
    ...Object.fromEntries(subscriptions.map(({ name, received }) => [`  ${name}`, received.length])),
    "Subscribers killed": subscriberKills,
    Faults: faults.length,
    ...tally(faults.map(({ kind }) => kind).sort()),
    "Packets dropped": faults.reduce((sum, { dropped = 0 }) => sum + dropped, 0),
    Takeovers: takeovers.length,
    "  healthy bus, worker killed": times(healthy.filter(({ after }) => after === "kill-worker")),
    "  healthy bus, paused or cut": times(healthy.filter(({ after }) => after !== "kill-worker")),
    "  during a fault of the bus": times(timed.filter(({ onHealthyBus }) => !onHealthyBus)),
    "  owner was back by then": takeovers.length - timed.length,
    "Errors that clients met": errors.length,
    ...tally(errors),
    Violations: violations.length,
  };
  const examples = [...groupBy(violations, ({ rule }) => rule)].flatMap(([rule, found]) => [
    `  ${rule}: ${found.length}`,
    ...found.slice(0, EXAMPLES_PER_RULE).map(({ detail }) => `    ${detail}`),
  ]);
  return ["", ...Object.entries(rows).map(([name, value]) => `${name.padEnd(30)} ${value}`), ...examples].join("\n");
}

const tally = (names: string[]) =>
  Object.fromEntries([...groupBy(names, (name) => name)].map(([name, all]) => [`  ${name}`, all.length]));

function times(takeovers: Takeover[]): string {
  const sorted = takeovers.map(({ ms }) => ms!).sort((a, b) => a - b);
  if (sorted.length === 0) return "0";
  const [median, longest] = [sorted[sorted.length >> 1], sorted.at(-1)!].map((ms) => (ms / 1000).toFixed(1));
  const late = sorted.filter((ms) => ms > TAKEOVER_TARGET_MS).length;
  return `${sorted.length}: median ${median} s, longest ${longest} s, ${late} over ${TAKEOVER_TARGET_MS / 1000} s`;
}
