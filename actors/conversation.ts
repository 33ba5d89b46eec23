import type { AdapterInput } from "../machines/adapter.ts";
import type { Life } from "../machines/keeper.ts";
import type { AgentSignal, SessionPort } from "../machines/session.ts";
import { reloadMethod } from "../model/agent-facts.ts";
import type { AnswerCommand, Job } from "../model/commands.ts";
import { AcpbusError, type Failure, failureOf } from "../model/errors.ts";
import { unsupportedContent } from "../model/handshake.ts";
import { launchDifference, numericVariable } from "../model/launch.ts";
import { CANCELLED, failed, type Outcome } from "../model/outcome.ts";
import { type Reply, replyOf, replyOfFailure } from "../model/reply.ts";
import { mergeSettings, normalizeSettings } from "../model/settings.ts";
import { objectionToSteer, type PromptJob, steerRequest, wasTaken } from "../model/steering.ts";
import { chargedUsage, Meter, refusalToSpend } from "../model/meter.ts";
import { unmeasuredBudget } from "../model/budget.ts";
import { isRestricted, refusalToRun } from "../model/rules/binding.ts";
import { refusalOfChild } from "../model/delegation.ts";
import { NO_USAGE } from "../model/usage.ts";
import { placeOf } from "../transport/system/place.ts";
import { Agent } from "./agent/agent.ts";
import { delegatesOf } from "./agent/opening.ts";
import { applySettings } from "./agent/apply-settings.ts";
import { callAgent } from "./agent/call.ts";
import { Delegations } from "./delegations.ts";
import { Gate } from "./gate.ts";
import type { Journal } from "./journal.ts";
import type { AgentHost } from "./services/scope.ts";
import { Turn } from "./turn.ts";

const CALLER_CHECK_MS = 250;
const STARTUP_MS = 60_000;

/** Carries out the session machine's decisions on the current agent. */
export class Conversation implements SessionPort {
  /** The prompts that have joined a turn, or may have, each with that turn. */
  readonly joined = new Map<string, string>();
  readonly delegations: Delegations;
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
    this.delegations = new Delegations({
      journal,
      host,
      turn: () => this.agent!.turn,
      environment: () => this.agent!.environment,
      charge: (spent) => {
        this.agent?.turn.meter?.charge(spent);
        this.checkBudget();
      },
    });
  }

  awaitSlot({ requestId, options }: Job, listener: (event: { type: "slot.granted" }) => void): void {
    const grant = () => listener({ type: "slot.granted" });
    if (!this.host.slot) grant();
    else if (!this.host.slot.request(grant, options.parent !== undefined))
      this.journal().append({ type: "agent.deferred", requestId });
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
      onOutput: () => this.checkBudget(),
      children: this.delegations,
    }));
    this.begin(job);
    const { env } = job.caller;
    const ownLimit = agent.quirks.startupTimeoutVariable;
    return {
      input: {
        port: agent,
        conversation: job.kind === "call" ? "none" : journal.state.conversation,
        startupMs:
          (ownLimit && numericVariable(env, ownLimit)) || numericVariable(env, "STARTUP_TIMEOUT_MS") || STARTUP_MS,
        exitGraceMs: this.host.exitGraceMs,
      },
      release: () => agent.dispose(),
    };
  }

  compare(job: Job): ReturnType<SessionPort["compare"]> {
    const { launchedFor, quirks, wantedProtocol, facts } = this.agent!;
    const rebinds =
      quirks.askingVariables && isRestricted(launchedFor.options.permissions) !== isRestricted(job.options.permissions);
    const delegatesOtherwise = String(this.agent!.delegates) !== String(delegatesOf(job, this.journal().state));
    const difference =
      rebinds || delegatesOtherwise || this.agent!.escapes(job) ? "identity" : launchDifference(launchedFor, job);
    const protocol = job.options.protocol ?? job.caller.protocol;
    const switches = protocol !== undefined && protocol !== wantedProtocol && protocol !== facts.protocolVersion;
    return { difference: switches && difference === "none" ? "environment" : difference, canRestart: this.canRestart };
  }

  begin(job: Job): void {
    const journal = this.journal();
    const locate = () => placeOf(journal.state.spec, this.host.home, job.caller.env.HOME);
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
    if (job.kind === "call") return;
    const chosen = job.settings && normalizeSettings(job.settings, agent.facts);
    const { settings: saved, facts } = journal.state;
    const settings = mergeSettings(saved, chosen);
    const { permissions, parent } = job.options;
    const refusal =
      job.kind === "prompt" &&
      (unsupportedContent(job.prompt, agent.facts.capabilities?.promptCapabilities) ??
        refusalOfChild(job, journal.state.spec) ??
        unmeasuredBudget(parent?.budget, agent.quirks) ??
        refusalToRun(permissions, agent.quirks, agent.facts.name));
    const unmeasured = unmeasuredBudget(settings.budget, agent.quirks);
    if (refusal || unmeasured) throw new AcpbusError(refusal || unmeasured!);
    await applySettings(agent, saved, chosen, job.kind === "prompt" ? permissions : undefined);
    if (chosen) journal.append({ type: "session.configured", settings });
    if (job.kind === "configure") return job.title === undefined ? undefined : agent.setTitle(job.title);
    // What the agent has reported so far must be in the state that the budget is checked against.
    if (settings.budget) await journal.commit();
    const spent = refusalToSpend(settings.budget, journal.state);
    if (spent) throw new AcpbusError(spent);
    const accounts = [
      { budget: settings.budget, earlier: settings.budget ? chargedUsage(journal.state) : NO_USAGE },
      { budget: parent?.budget, earlier: NO_USAGE, owner: "parent turn" },
    ];
    turn.meter = new Meter(accounts, agent.facts.cost ?? facts.cost);
    turn.awaitsCost = accounts.some(({ budget }) => budget?.maxCost !== undefined);
  };

  call = (): Promise<unknown> => callAgent(this.agent!, (this.turn!.job as Extract<Job, { kind: "call" }>).call);

  commitPrompt = (): Promise<void> => {
    const { requestId } = this.turn!.job;
    // An agent that dies during the commit has not had the prompt, so the job comes here again with its successor.
    if (this.committed !== requestId) this.journal().append({ type: "turn.prompted", requestId });
    this.committed = requestId;
    return this.journal().commit();
  };

  prompt = async (): Promise<Reply> => {
    const { agent, turn } = { agent: this.agent!, turn: this.turn! };
    const { prompt, requestId, _meta } = turn.job as PromptJob;
    // With the same key a retry would be taken for a repeat, and do nothing.
    const key = ++turn.attempts === 1 ? requestId : `${requestId}-${turn.attempts}`;
    const idempotencyKey = agent.facts.protocolVersion === 2 ? key : undefined;
    turn.phase = "prompted";
    turn.takesSteering = true;
    const reply = await agent.inSession("session/prompt", { prompt, idempotencyKey, _meta }).then(
      (response) => replyOf(response, turn.tracker, agent.quirks, turn.settleMs),
      (error) => replyOfFailure(failureOf(error), turn.tracker),
    );
    turn.takesSteering = false;
    await turn.steering;
    await this.delegations.settled();
    return reply;
  };

  /** Adds a prompt to the running turn, if that can take it. */
  steer(job: PromptJob): void {
    const { agent, turn } = this;
    if (!agent || !turn?.takesSteering) return;
    const [journal, { requestId }, into] = [this.journal(), job, turn.job.requestId];
    const objection = objectionToSteer(job, turn.job, agent.facts);
    if (objection)
      return journal.append({ type: "agent.notice", requestId, text: `The prompt is queued: ${objection}.` });
    const send = async () => {
      this.joined.set(requestId, into);
      await journal.commit({ type: "turn.steering", requestId, into });
      const taken =
        turn.takesSteering &&
        agent.isPrompting &&
        (await agent.inSession(...steerRequest(job, agent.facts)).then(wasTaken, () => false));
      if (!this.joined.has(requestId)) return;
      if (!taken) this.joined.delete(requestId);
      journal.append({ type: "turn.steered", requestId, taken });
    };
    turn.steering = Promise.allSettled([turn.steering, send()]);
  }

  cancel(): void {
    this.turn!.takesSteering = false;
    this.delegations.callOff(this.turn!.job.requestId);
    this.agent!.cancel();
  }

  answer(command: AnswerCommand): boolean {
    return this.turn?.gate.answer(command) ?? false;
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
    const counted = turn.meter?.close(outcome, agent?.facts.cost) ?? outcome;
    if (counted.status !== "completed") this.delegations.callOff(turn.job.requestId);
    return { ...counted, permissions: tally.requested > 0 ? tally : undefined };
  }

  onSignal = (listener: (signal: AgentSignal) => void): (() => void) => {
    this.signal = listener;
    return () => (this.signal = undefined);
  };

  async dispose(): Promise<void> {
    clearInterval(this.callerWatch);
    await Promise.all([this.agent?.dispose(), this.delegations.dispose()]);
    this.releaseSlot();
  }

  private get canRestart(): boolean {
    return reloadMethod(this.agent!.facts) !== undefined || this.journal().state.conversation === "empty";
  }

  private checkBudget(): void {
    this.abortFor(this.turn?.meter?.overrun(this.agent!.facts.cost, this.turn.tracker.perCallTokens));
  }

  private abortFor(failure: Failure | undefined): void {
    if (failure) this.signal?.({ type: "abort", outcome: failed(failure) });
  }
}
