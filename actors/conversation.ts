import type { AdapterInput } from "../machines/adapter.ts";
import type { Life } from "../machines/keeper.ts";
import type { AgentSignal, SessionPort } from "../machines/session.ts";
import { reloadMethod } from "../model/agent-facts.ts";
import type { Answer, Job } from "../model/commands.ts";
import { AcpbusError, type Failure, failureOf } from "../model/errors.ts";
import { unsupportedContent } from "../model/handshake.ts";
import { launchDifference, numericVariable } from "../model/launch.ts";
import { CANCELLED, failed, type Outcome } from "../model/outcome.ts";
import { type Reply, replyOf, replyOfFailure } from "../model/reply.ts";
import { mergeSettings, normalizeSettings } from "../model/settings.ts";
import { Meter, refusalToSpend } from "../model/meter.ts";
import { unmeasuredBudget } from "../model/budget.ts";
import { isRestricted, refusalToRun } from "../model/rules/binding.ts";
import { agentDirectory, totalUsage } from "../model/session.ts";
import { placeAt } from "../transport/system/place.ts";
import { Agent } from "./agent/agent.ts";
import { applySettings } from "./agent/apply-settings.ts";
import { Gate } from "./gate.ts";
import type { Journal } from "./journal.ts";
import type { AgentHost } from "./services/scope.ts";
import { Turn } from "./turn.ts";

const CALLER_CHECK_MS = 250;
const STARTUP_MS = 60_000;

/** Carries out the session machine's decisions on the current agent. */
export class Conversation implements SessionPort {
  private readonly journal: () => Journal;
  private readonly host: AgentHost;
  private agent?: Agent;
  private turn?: Turn;
  private committed?: string;
  private callerWatch?: NodeJS.Timeout;
  private signal?: (signal: AgentSignal) => void;

  constructor(journal: () => Journal, host: AgentHost) {
    this.journal = journal;
    this.host = host;
  }

  awaitSlot({ requestId }: Job, listener: (event: { type: "slot.granted" }) => void): void {
    const grant = () => listener({ type: "slot.granted" });
    if (!this.host.slot) grant();
    else if (!this.host.slot.request(grant)) this.journal().append({ type: "agent.deferred", requestId });
  }

  releaseSlot(): void {
    this.host.slot?.release();
  }

  rest(after: "turn" | "output"): void {
    this.host.slot?.rest({ after, retire: this.canRestart ? () => this.signal?.({ type: "retire" }) : undefined });
  }

  async freeze(signal: "SIGSTOP" | "SIGCONT"): Promise<void> {
    await this.agent?.freeze(signal);
  }

  launch(job: Job): Life<Omit<AdapterInput, "notify">> {
    const journal = this.journal();
    const agent = (this.agent = new Agent({
      job,
      journal,
      host: this.host,
      signal: (signal) => this.signal?.(signal),
      onToolCompleted: (call) => this.abortFor(this.turn?.gate.violation(call, agent.quirks)),
      onOutput: () => this.abortFor(this.turn?.meter?.overrun(agent.facts.cost, this.turn.tracker.perCallTokens)),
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

  compare(job: Job): ReturnType<SessionPort["compare"]> {
    const { launchedFor, quirks } = this.agent!;
    const rebinds =
      quirks.askingVariables && isRestricted(launchedFor.options.permissions) !== isRestricted(job.options.permissions);
    return { difference: rebinds ? "identity" : launchDifference(launchedFor, job), canRestart: this.canRestart };
  }

  begin(job: Job): void {
    const journal = this.journal();
    const locate = () => placeAt(agentDirectory(journal.state.spec), this.host.home, job.caller.env.HOME);
    this.turn = new Turn(job, new Gate(job, journal, locate, this.host.isPresent));
    this.host.slot?.work();
    this.agent!.begin(this.turn);
    const boundTo = journal.state.spec.oneShot;
    clearInterval(this.callerWatch);
    if (boundTo)
      this.callerWatch = setInterval(
        () => this.host.isPresent(boundTo) || this.signal?.({ type: "abort", outcome: CANCELLED }),
        CALLER_CHECK_MS,
      );
  }

  configure = async (): Promise<void> => {
    const { agent, journal, turn } = { agent: this.agent!, journal: this.journal(), turn: this.turn! };
    const { job } = turn;
    if (job.kind === "list") return;
    const chosen = job.settings && normalizeSettings(job.settings, agent.facts);
    const { settings: saved, facts } = journal.state;
    const settings = mergeSettings(saved, chosen);
    const { permissions } = job.options;
    const refusal =
      job.kind === "prompt" &&
      (unsupportedContent(job.prompt, agent.facts.capabilities?.promptCapabilities) ??
        refusalToRun(permissions, agent.quirks, agent.facts.name));
    const unmeasured = unmeasuredBudget(settings.budget, agent.quirks);
    if (refusal || unmeasured) throw new AcpbusError(refusal || unmeasured!);
    await applySettings(agent, saved, chosen, job.kind === "prompt" ? permissions : undefined);
    if (chosen) journal.append({ type: "session.configured", settings });
    if (job.kind !== "prompt") return;
    // What the agent has reported so far must be in the state that the budget is checked against.
    if (settings.budget) await journal.commit();
    const spent = refusalToSpend(settings.budget, journal.state);
    if (spent) throw new AcpbusError(spent);
    turn.meter = new Meter(settings.budget, totalUsage(journal.state), agent.facts.cost ?? facts.cost);
    turn.awaitsCost = settings.budget?.maxCost !== undefined;
  };

  list = async (): Promise<unknown> => {
    const { job } = this.turn!;
    if (job.kind !== "list" || !this.agent!.facts.capabilities?.sessionCapabilities?.list) return undefined;
    return this.agent!.request("session/list", { cursor: job.cursor, cwd: job.cwd });
  };

  commitPrompt = (): Promise<void> => {
    const { requestId } = this.turn!.job;
    // An agent that dies during the commit has not had the prompt, so the job comes here again with its successor.
    if (this.committed !== requestId) this.journal().append({ type: "turn.prompted", requestId });
    this.committed = requestId;
    return this.journal().commit();
  };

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

  answer(questionId: string, answer?: Answer, who?: string): boolean {
    return this.turn?.gate.answer(questionId, answer, who) ?? false;
  }

  conclude(outcome: Outcome): Outcome {
    const { turn, agent } = this;
    this.turn = undefined;
    clearInterval(this.callerWatch);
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
    const { tally } = turn.gate;
    return {
      ...(turn.meter?.close(outcome, agent?.facts.cost) ?? outcome),
      permissions: tally.requested > 0 ? tally : undefined,
    };
  }

  onSignal = (listener: (signal: AgentSignal) => void): (() => void) => {
    this.signal = listener;
    return () => (this.signal = undefined);
  };

  async dispose(): Promise<void> {
    clearInterval(this.callerWatch);
    await this.agent?.dispose();
    this.releaseSlot();
  }

  private get canRestart(): boolean {
    return reloadMethod(this.agent!.facts) !== undefined || this.journal().state.conversation === "empty";
  }

  private abortFor(failure: Failure | undefined): void {
    if (failure) this.signal?.({ type: "abort", outcome: failed(failure) });
  }
}
