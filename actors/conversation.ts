import type { AdapterInput } from "../machines/adapter.ts";
import type { Life } from "../machines/keeper.ts";
import type { AgentSignal, SessionPort } from "../machines/session.ts";
import { reloadMethod } from "../model/agent-facts.ts";
import type { Answer, Job } from "../model/commands.ts";
import { AcpbusError, failureOf } from "../model/errors.ts";
import { unsupportedContent } from "../model/handshake.ts";
import { launchDifference, numericVariable } from "../model/launch.ts";
import { failed, type Outcome } from "../model/outcome.ts";
import { type Reply, replyOf, replyOfFailure } from "../model/reply.ts";
import { mergeSettings, normalizeSettings } from "../model/settings.ts";
import { type Cost, costSince } from "../model/usage.ts";
import { Agent } from "./agent/agent.ts";
import { applySettings } from "./agent/apply-settings.ts";
import type { Journal } from "./journal.ts";
import type { AgentHost } from "./services/scope.ts";
import { Turn } from "./turn.ts";

const STARTUP_MS = 60_000;

/** Carries out the session machine's decisions on the current agent. */
export class Conversation implements SessionPort {
  private readonly journal: () => Journal;
  private readonly host: AgentHost;
  private agent?: Agent;
  private turn?: Turn;
  private costBefore?: Cost;
  private signal?: (signal: AgentSignal) => void;

  constructor(journal: () => Journal, host: AgentHost) {
    this.journal = journal;
    this.host = host;
  }

  launch(job: Job): Life<Omit<AdapterInput, "notify">> {
    const journal = this.journal();
    const agent = (this.agent = new Agent({
      job,
      journal,
      host: this.host,
      signal: (signal) => this.signal?.(signal),
    }));
    this.begin(job);
    const { env } = job.caller;
    const ownLimit = agent.quirks.startupTimeoutVariable;
    return {
      input: {
        port: agent,
        conversation: job.kind === "list" ? "none" : journal.state.conversation,
        startupMs:
          (ownLimit && numericVariable(env, ownLimit)) || numericVariable(env, "STARTUP_TIMEOUT_MS") || STARTUP_MS,
        exitGraceMs: this.host.exitGraceMs,
      },
      release: () => agent.dispose(),
    };
  }

  compare(job: Job) {
    const { launchedFor, facts } = this.agent!;
    const canRestart = reloadMethod(facts) !== undefined || this.journal().state.conversation === "empty";
    return { difference: launchDifference(launchedFor, job), canRestart };
  }

  begin(job: Job): void {
    this.turn = new Turn(job);
    this.costBefore = this.agent!.facts.cost ?? this.journal().state.facts.cost;
    this.agent!.begin(this.turn);
  }

  configure = async (): Promise<void> => {
    const { agent, journal, job } = { agent: this.agent!, journal: this.journal(), job: this.turn!.job };
    if (job.kind === "list") return;
    const unsupported =
      job.kind === "prompt" && unsupportedContent(job.prompt, agent.facts.capabilities?.promptCapabilities);
    if (unsupported) throw new AcpbusError(unsupported);
    const chosen = job.settings && normalizeSettings(job.settings, agent.facts);
    const saved = journal.state.settings;
    await applySettings(agent, saved, chosen);
    if (chosen) journal.append({ type: "session.configured", settings: mergeSettings(saved, chosen) });
  };

  list = async (): Promise<unknown> => {
    const { job } = this.turn!;
    if (job.kind !== "list" || !this.agent!.facts.capabilities?.sessionCapabilities?.list) return undefined;
    return this.agent!.request("session/list", { cursor: job.cursor, cwd: job.cwd });
  };

  commitPrompt = (): Promise<void> =>
    this.journal().commit({ type: "turn.prompted", requestId: this.turn!.job.requestId });

  prompt = async (): Promise<Reply> => {
    const { agent, turn } = { agent: this.agent!, turn: this.turn! };
    const { job, tracker } = turn;
    turn.phase = "prompted";
    try {
      const response = await agent.inSession("session/prompt", { prompt: job.kind === "prompt" ? job.prompt : [] });
      return replyOf(response, tracker, agent.quirks, turn.settleMs);
    } catch (error) {
      return replyOfFailure(failureOf(error), tracker);
    }
  };

  cancel(): void {
    this.agent!.cancel();
  }

  answer(questionId: string, answer?: Answer): boolean {
    return this.turn?.answer(questionId, answer) ?? false;
  }

  conclude(outcome: Outcome): Outcome {
    const { turn, agent } = this;
    this.turn = undefined;
    if (!turn) return outcome;
    agent?.end();
    const lacksAcp = outcome.error?.detailCode === "AGENT_STARTUP_FAILED" && agent?.quirks.lacksAcp;
    if (lacksAcp && lacksAcp.stderr.test(agent.stderrTail())) {
      return failed({
        ...outcome.error!,
        detailCode: lacksAcp.detailCode,
        hint: "Upgrade it to a release that speaks ACP.",
      });
    }
    const total = agent?.facts.cost;
    return {
      ...outcome,
      cost: total && total !== this.costBefore ? { ...total, amount: costSince(this.costBefore, total) } : undefined,
      permissions: turn.tally.requested > 0 ? turn.tally : undefined,
    };
  }

  onSignal = (listener: (signal: AgentSignal) => void): (() => void) => {
    this.signal = listener;
    return () => (this.signal = undefined);
  };

  async dispose(): Promise<void> {
    await this.agent?.dispose();
  }
}
