import type { LogRecord } from "../../model/events.ts";
import type { Load } from "../../model/farm/presence.ts";
import { PRODUCT } from "../../model/product.ts";
import type { SessionState } from "../../model/session.ts";

const TURN_SECONDS = [0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600];

type Family = [type: "counter" | "gauge" | "histogram", help: string, samples: number | Record<string, number>];

/** What one supervisor has done since it started, in Prometheus's text format. */
export class Metrics {
  readonly webhooks = { delivered: 0, failed: 0 };
  /** Each webhook's count of messages that wait. */
  readonly outboxes = new Set<() => Promise<number>>();
  farmConnected = false;
  private readonly turns = { completed: 0, cancelled: 0, failed: 0, interrupted: 0 };
  private readonly totals = { tokens: 0, agentStarts: 0, agentCrashes: 0, takeovers: 0, logBytes: 0 };
  private readonly durations = { sum: 0, count: 0, buckets: TURN_SECONDS.map(() => 0) };

  count(before: SessionState, { events, at, bytes }: LogRecord): void {
    const { totals, durations } = this;
    totals.logBytes += bytes;
    for (const event of events) {
      if (event.type === "agent.started") totals.agentStarts++;
      else if (event.type === "agent.exited" && !event.expected) totals.agentCrashes++;
      else if (event.type === "owner.claimed" && before.owner && before.owner.host !== event.owner.host)
        totals.takeovers++;
      else if (event.type === "turn.ended") {
        const { status, error, usage } = event.outcome;
        this.turns[error?.detailCode === "TURN_INTERRUPTED" ? "interrupted" : status]++;
        totals.tokens += usage?.totalTokens ?? 0;
        if (before.lastTurn?.requestId !== event.requestId) continue;
        const seconds = Math.max(0, at - before.lastTurn.at) / 1000;
        [durations.sum, durations.count] = [durations.sum + seconds, durations.count + 1];
        for (const [index, limit] of TURN_SECONDS.entries()) if (seconds <= limit) durations.buckets[index]!++;
      }
    }
  }

  async render(load: Load, sessions: number): Promise<string> {
    const { totals, durations } = this;
    const by = (label: string, counts: Record<string, number>) =>
      Object.fromEntries(Object.entries(counts).map(([value, count]) => [`{${label}="${value}"}`, count]));
    const buckets = [...TURN_SECONDS, "+Inf"].map((limit, index) => [
      `_bucket{le="${limit}"}`,
      durations.buckets[index] ?? durations.count,
    ]);
    const waiting = await Promise.all([...this.outboxes].map((size) => size()));
    const families: Record<string, Family> = {
      acpbus_info: ["gauge", "The supervisor's release.", by("version", { [PRODUCT.version]: 1 })],
      acpbus_farm_connected: ["gauge", "Whether its heartbeats reach a farm.", Number(this.farmConnected)],
      acpbus_slots: ["gauge", "Agents that it may run at a time.", load.slots],
      acpbus_agents: ["gauge", "Slots in use.", by("state", { busy: load.agents - load.idle, idle: load.idle })],
      acpbus_sessions_owned: ["gauge", "Sessions that it owns.", sessions],
      acpbus_sessions_waiting: ["gauge", "Sessions that wait for a slot.", load.waiting],
      acpbus_turns_total: ["counter", "Turns that have ended.", by("status", this.turns)],
      acpbus_turn_duration_seconds: [
        "histogram",
        "From a turn's start to its end.",
        { ...Object.fromEntries(buckets), _sum: durations.sum, _count: durations.count },
      ],
      acpbus_tokens_total: ["counter", "Tokens that agents have reported.", totals.tokens],
      acpbus_agent_starts_total: ["counter", "Agents started.", totals.agentStarts],
      acpbus_agent_crashes_total: ["counter", "Agents that exited unasked.", totals.agentCrashes],
      acpbus_takeovers_total: ["counter", "Sessions taken over from a dead host.", totals.takeovers],
      acpbus_log_bytes_total: ["counter", "Bytes written to logs.", totals.logBytes],
      acpbus_webhook_attempts_total: ["counter", "Attempts to deliver a webhook.", by("result", this.webhooks)],
      acpbus_webhooks_waiting: ["gauge", "Webhook messages not yet delivered.", waiting.reduce((a, b) => a + b, 0)],
      process_resident_memory_bytes: ["gauge", "Resident memory.", process.memoryUsage.rss()],
    };
    const lines = Object.entries(families).flatMap(([name, [type, help, samples]]) => [
      `# HELP ${name} ${help}`,
      `# TYPE ${name} ${type}`,
      ...Object.entries(typeof samples === "number" ? { "": samples } : samples).map(
        ([rest, value]) => `${name}${rest} ${value}`,
      ),
    ]);
    return `${lines.join("\n")}\n`;
  }
}
