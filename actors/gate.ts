import type { RequestPermissionRequest, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Quirks } from "../model/quirks.ts";
import type { Answer, AnswerCommand, Job, Tether } from "../model/commands.ts";
import type { Elicitation, FormContent } from "../model/elicitation.ts";
import type { Failure } from "../model/errors.ts";
import { requestIdOf } from "../model/ids.ts";
import { DEFAULT_APPROVAL_MS } from "../model/limits.ts";
import type { PermissionTally } from "../model/outcome.ts";
import { type Action, allows, type Decider, describeDecider, type PermissionQuestion } from "../model/permissions.ts";
import { actionOf } from "../model/rules/action.ts";
import { denies } from "../model/rules/binding.ts";
import { Engine } from "../model/rules/engine.ts";
import type { Place } from "../model/rules/place.ts";
import { randomId } from "../transport/system/random.ts";
import type { Journal } from "./journal.ts";

export interface Ruling {
  answer: Answer;
  by: Decider;
  /** The policy wanted a person, and none could be asked. */
  escalated?: boolean;
  /** Which of the agent's options the person chose, since several can mean the same answer. */
  optionId?: string;
  content?: FormContent;
}

export interface Asking {
  /** Absent for a file call or a terminal. */
  request?: RequestPermissionRequest;
  /** Called only if somebody is asked. */
  preview?(): Promise<ToolCallUpdate["content"]>;
  /** It is a call of our own MCP server. The mode need not ask about that, since it binds the child. */
  isDelegating?: boolean;
  /** The agent has withdrawn its request. */
  signal?: AbortSignal;
}

type Reply = Partial<Ruling>;

const ASKER_CHECK_MS = 250;
const TITLE_CHARS = 1000;
const CHANGES = new Set(["edit", "delete", "move"]);
const WITHDRAWN: Ruling = { answer: "cancel", by: { source: "cancel" } };
const RETRACTED: Ruling = { answer: "cancel", by: { source: "agent" } };

/** Decides what an agent may do during one job, and after it until the next. Each ruling is stored before it is given. */
export class Gate {
  readonly tally: PermissionTally = { requested: 0, approved: 0, denied: 0, unanswerable: 0 };
  private readonly job: Job;
  private readonly journal: Journal;
  private readonly locate: () => Place;
  private readonly isPresent: (caller: Tether) => boolean;
  private readonly questions = new Map<string, (reply: Reply) => void>();
  /** The tool calls that were asked about, and the files whose change was allowed. */
  private readonly asked = new Set<string>();
  /** What a person allowed in a permission request. The file call or terminal that follows it is not asked about again. */
  private readonly granted = new Set<string>();
  private phase: "open" | "cancelled" | "over" = "open";
  private cached?: { place: Place; engine: Engine };

  constructor(job: Job, journal: Journal, locate: () => Place, isPresent: Gate["isPresent"]) {
    this.isPresent = isPresent;
    this.job = job;
    this.journal = journal;
    this.locate = locate;
  }

  get place(): Place {
    return this.rules.place;
  }

  async authorize(action: Action, asking: Asking = {}): Promise<Ruling> {
    const { request } = asking;
    if (request) this.asked.add(request.toolCall.toolCallId);
    const question = { id: this.newId(), ...action, request };
    const ruling = this.phase === "cancelled" ? WITHDRAWN : await this.rule(question, asking);
    const { answer, by } = ruling;
    for (const key of allows(answer) ? this.keysOf(action) : []) {
      this.asked.add(key);
      if (request && by.source === "person") this.granted.add(key);
    }
    // A file read that simply goes through is no approval: it must not hide a denial from the exit code.
    if (request || action.kind !== "read" || !allows(answer)) this.count(ruling);
    return this.record(question, ruling);
  }

  /** Only a person can fill in a form or agree to visit a page, whatever the mode. */
  async elicit(elicitation: Elicitation, signal: AbortSignal): Promise<Ruling> {
    const { elicits, nonInteractive } = this.job.options.permissions;
    const question = { id: this.newId(), kind: "elicitation", title: elicitation.message, elicitation };
    const reply =
      elicits || nonInteractive === "wait" ? await this.ask(question, nonInteractive === "wait", signal) : {};
    if (reply.answer) return this.record(question, reply as Ruling);
    const by = { source: "policy", detail: `nonInteractivePermissions: ${nonInteractive}`, unasked: true } as const;
    const ruling = { answer: nonInteractive === "fail" ? "cancel" : "reject_once", by } as const;
    if (nonInteractive === "fail") this.count(ruling);
    return this.record(question, ruling);
  }

  /** The first answer wins. With no `answer`, the caller leaves it to the policy. */
  answer({ questionId, answer, optionId, who = "the caller", content }: AnswerCommand): boolean {
    return this.settle(questionId, answer ? { answer, optionId, by: { source: "person", detail: who }, content } : {});
  }

  /** No question outlasts its turn. After a cancel, ACP wants every further request cancelled too. */
  close(phase: "cancelled" | "over"): void {
    this.phase = phase;
    for (const id of this.questions.keys()) this.settle(id, WITHDRAWN);
  }

  /** For a finished tool call: the failure, if it changed files unasked and would have been refused. */
  violation(call: ToolCallUpdate, quirks: Quirks): Failure | undefined {
    if (!denies(this.job.options.permissions) || this.asked.has(call.toolCallId)) return undefined;
    const action = actionOf(call, quirks);
    if (!CHANGES.has(action.kind)) return undefined;
    const paths = action.paths!.filter((path) => !this.asked.has(this.fileKey(path)));
    if (paths.length === 0 && action.paths!.length > 0) return undefined;
    const { verdict, by } = this.rules.engine.decide({ ...action, paths });
    if (verdict !== "deny") return undefined;
    return {
      code: "PERMISSION_DENIED",
      detailCode: "UNASKED_CHANGE",
      origin: "runtime",
      message: `The agent did this without asking, against ${describeDecider(by)}: ${action.kind} ${paths.join(", ") || action.title}`,
      hint: "The turn was cancelled, but that change has been made. Check the files.",
    };
  }

  private newId(): string {
    return requestIdOf(this.journal.state.spec.id, randomId());
  }

  private async record({ id, kind, title }: PermissionQuestion, ruling: Ruling): Promise<Ruling> {
    const requestId = this.phase === "over" ? undefined : this.job.requestId;
    const { answer, by } = ruling;
    await this.journal.commit({
      type: "permission.decided",
      requestId,
      id,
      kind,
      title: title.slice(0, TITLE_CHARS),
      answer,
      by,
    });
    return ruling;
  }

  private get rules() {
    if (this.cached) return this.cached;
    const place = this.locate();
    return (this.cached = { place, engine: new Engine(this.job.options.permissions, place) });
  }

  private async rule(question: PermissionQuestion, { preview, signal, isDelegating }: Asking): Promise<Ruling> {
    const { asks, nonInteractive } = this.job.options.permissions;
    const { verdict, by } = this.rules.engine.decide(question);
    if (isDelegating && verdict === "ask" && by.source === "mode")
      return { answer: "allow_once", by: { source: "policy", detail: "--delegate" } };
    const keys = question.request || verdict !== "ask" ? [] : this.keysOf(question);
    if (keys.length > 0 && keys.every((key) => this.granted.delete(key)))
      return { answer: "allow_once", by: { source: "person", detail: "an earlier answer" } };
    if (verdict === "ask" && by.source === "parent") {
      const { parent } = this.job.options;
      const relayed = async () => ({
        ...question,
        cwd: this.place.absolute(question.cwd ?? ".", this.place.cwd),
        preview: await preview?.(),
        forParent: true as const,
      });
      const reply = parent?.canAsk && parent.waiting ? await this.ask(await relayed(), true, signal) : {};
      return reply.answer ? (reply as Ruling) : { answer: "reject_once", by: { ...by, unasked: true } };
    }
    // A caller that decides every tool call still cannot overrule a deny rule.
    const overridable = verdict !== "deny" || by.source === "mode" || by.source === "policy";
    const asksCaller =
      asks === "all" ? question.request !== undefined && overridable : asks !== undefined && verdict === "ask";
    const waits = verdict === "ask" && nonInteractive === "wait";
    const reply = asksCaller || waits ? await this.ask({ ...question, preview: await preview?.() }, waits, signal) : {};
    if (reply.answer) return reply as Ruling;
    if (verdict !== "ask") return { answer: verdict === "allow" ? "allow_once" : "reject_once", by };
    const escalated = by.source === "policy";
    return {
      answer: nonInteractive === "fail" && !escalated ? "cancel" : "reject_once",
      by: { ...by, unasked: true },
      escalated,
    };
  }

  private ask(question: PermissionQuestion, waits: boolean, signal?: AbortSignal): Promise<Reply> {
    if (signal?.aborted) return Promise.resolve(RETRACTED);
    if (this.phase !== "open") return Promise.resolve(this.phase === "cancelled" ? WITHDRAWN : {});
    const { asker, waitMs = DEFAULT_APPROVAL_MS } = this.job.options.permissions;
    const { id } = question;
    this.journal.append({ type: "permission.asked", requestId: this.job.requestId, question, ...(waits && { waits }) });
    // A question that only the caller can answer must not hold up the queue once the caller has gone.
    const timer = waits
      ? setTimeout(() => this.settle(id, { answer: "reject_once", by: { source: "timeout" } }), waitMs)
      : setInterval(() => asker && !this.isPresent(asker) && this.settle(id, {}), ASKER_CHECK_MS);
    signal?.addEventListener("abort", () => this.settle(id, RETRACTED));
    return new Promise((resolve) => {
      this.questions.set(id, (reply) => {
        // The caller has passed, and somebody else may still answer.
        if (waits && !reply.answer) return;
        this.questions.delete(id);
        clearTimeout(timer);
        resolve(reply);
      });
    });
  }

  private settle(questionId: string, reply: Reply): boolean {
    const take = this.questions.get(questionId);
    take?.(reply);
    return take !== undefined;
  }

  private count({ answer, by }: Ruling): void {
    this.tally.requested++;
    if (allows(answer)) this.tally.approved++;
    else if (answer !== "cancel") this.tally.denied++;
    else if (by.unasked) this.tally.unanswerable++;
  }

  private keysOf({ kind, paths = [], command }: Action): string[] {
    if (command !== undefined) return [`run:${command}`];
    return CHANGES.has(kind) ? paths.map((path) => this.fileKey(path)) : [];
  }

  private fileKey(path: string): string {
    return `file:${this.place.real(path, this.place.cwd)}`;
  }
}
