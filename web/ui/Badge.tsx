import { inertLine } from "../../model/inert.ts";

export type Tone = "plain" | "busy" | "good" | "warn" | "bad";

const STATES: Record<Exclude<Tone, "plain">, string[]> = {
  busy: ["working", "starting", "running", "in_progress"],
  good: ["ready", "completed", "online", "ok"],
  warn: ["asking", "waiting", "draining"],
  bad: ["failed", "offline", "timed_out", "interrupted"],
};

/** One colour for a state, whether a session, a host, a run or a tool call is in it. */
export const toneOf = (state: string): Tone =>
  (Object.entries(STATES).find(([, states]) => states.includes(state))?.[0] as Tone | undefined) ?? "plain";

export function Badge({ state, tone = toneOf(state) }: { state: string; tone?: Tone }) {
  return (
    <span className="badge" data-tone={tone}>
      {inertLine(state.replaceAll("_", " "))}
    </span>
  );
}
