import { modelsOf } from "../../model/agent-facts.ts";
import { type Activity, totalUsage } from "../../model/session.ts";
import { isoTime } from "../../model/time.ts";
import type { Context } from "../context.ts";
import { idsOf } from "../find-session.ts";
import { fields } from "../render/table.ts";
import { describeCost, describeTokens } from "../render/usage.ts";

const SUMMARIES: Record<Activity, string> = {
  starting: "the agent is starting",
  asking: "a turn waits for an answer to a permission request",
  working: "a turn is running",
  ready: "the agent is up and idle",
  dormant: "session idle; the agent will start on the next prompt",
  failed: "the queue owner keeps failing",
  closed: "the session is closed",
};

export async function status(context: Context): Promise<void> {
  const scope = context.scope();
  const session = await context.find((sessions) => sessions.open(scope));
  if (!session) {
    const unknown = { pid: null, status: "no-session", model: null, mode: null, uptime: null, lastPromptTime: null };
    return context.output.result({
      json: { action: "status_snapshot", status: "no-session", summary: "no active session" },
      text: fields({ session: null, agent: scope.agent, ...unknown }),
      quiet: "no-session",
    });
  }
  const { state, activity } = session;
  const { facts, lastExit } = state;
  const isUp = activity !== "dormant" && activity !== "failed";
  const died = !isUp && lastExit && !lastExit.expected ? lastExit : undefined;
  const word = isUp ? "running" : died || activity === "failed" ? "dead" : "idle";
  const { current: model, available: availableModels } = modelsOf(facts);
  const usage = totalUsage(state);
  const live = isUp ? state : undefined;
  const pid = live?.owner?.pid;
  const timing = {
    uptime: live?.agent && clock(Date.now() - live.agent.startedAt),
    lastPromptTime: isoTime(state.lastTurn?.at),
  };
  const host = session.isShared ? { host: live?.owner?.name ?? null } : undefined;
  const queue = { state: activity, queueDepth: await session.queueDepth(), ...host };
  const exit = died && { exitCode: died.code ?? undefined, signal: died.signal ?? undefined };
  const commands = facts.commands?.map(({ name }) => name);
  await context.output.result({
    json: {
      action: "status_snapshot",
      status: isUp ? "alive" : word,
      summary:
        state.ownerFailure?.message ??
        (died ? "the agent exited; it will start again on the next prompt" : SUMMARIES[activity]),
      ...idsOf(state),
      pid,
      model,
      mode: facts.mode,
      availableModels,
      ...timing,
      ...exit,
      ...queue,
      agentPid: live?.agent?.pid,
      requestId: state.openTurn?.requestId,
      availableCommands: commands,
      context: facts.context,
      usage,
      budget: state.settings.budget,
    },
    text: fields({
      session: state.spec.id,
      agent: scope.agent,
      pid,
      status: word,
      model,
      mode: facts.mode,
      ...timing,
      ...exit,
      ...queue,
      tokens: usage.tokens && describeTokens(usage.tokens),
      cost: describeCost(usage.cost),
      ...(facts.context && { context: `${facts.context.used}/${facts.context.size}` }),
      ...(commands?.length && { commands: commands.join(", ") }),
    }),
    quiet: word,
  });
}

function clock(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  return [seconds / 3600, (seconds / 60) % 60, seconds % 60]
    .map((part) => String(Math.floor(part)).padStart(2, "0"))
    .join(":");
}
