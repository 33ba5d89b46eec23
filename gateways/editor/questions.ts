import type { PermissionOption, ToolCall, ToolCallUpdate, ToolKind } from "@agentclientprotocol/sdk";
import type { AnswerCommand } from "../../model/commands.ts";
import { checkedContent, type Elicitation } from "../../model/elicitation.ts";
import { messageOf } from "../../model/errors.ts";
import type { LogEvent, WireEvent } from "../../model/events.ts";
import { allows, type PermissionQuestion } from "../../model/permissions.ts";
import { fieldsOf } from "../../model/protocol/v2-shapes.ts";
import { remember } from "../../model/protocol/v2-updates.ts";
import { mergedMessagesOf } from "../../model/wire.ts";
import type { Editor } from "./editor.ts";
import type { Notification } from "./link.ts";
import type { Updates } from "./updates.ts";
import type { Seat } from "./workplace.ts";

type Reply = Pick<AnswerCommand, "answer" | "optionId" | "content">;

interface Open {
  question: PermissionQuestion;
  requestId: string;
  isOwn: boolean;
  /** Set once it has been put. */
  withdrawal?: AbortController;
  /** The editor shows a tool call of our making for it. */
  isAnnounced?: boolean;
}

const ALLOW_OR_REJECT: PermissionOption[] = [
  { optionId: "allow_once", kind: "allow_once", name: "Allow" },
  { optionId: "reject_once", kind: "reject_once", name: "Reject" },
];

/** Puts a session's questions to the editor, and withdraws those that are decided elsewhere. */
export class Questions {
  private readonly editor: Editor;
  private readonly updates: Updates;
  private readonly seat: Pick<Seat, "mayDecide">;
  private readonly send: (answer: AnswerCommand) => void;
  private readonly open = new Map<string, Open>();
  /** The agent's id for each link that it wants opened, which the question leaves out. */
  private readonly linkIds = new Map<unknown, string>();
  private readonly linksPut = new Set<unknown>();

  constructor(editor: Editor, updates: Updates, seat: Questions["seat"], send: Questions["send"]) {
    [this.editor, this.updates, this.seat, this.send] = [editor, updates, seat, send];
  }

  /** Gives what the editor is to be told of it. A new question waits for `put`, since history holds answered ones. */
  take(event: LogEvent, isOwn: boolean): Notification[] {
    if (event.type === "wire") return this.links(event);
    if (event.type === "permission.decided") return this.withdraw(event.id, allows(event.answer));
    if (event.type === "turn.ended")
      return [...this.open].flatMap(([id, { requestId }]) => (requestId === event.requestId ? this.withdraw(id) : []));
    if (event.type === "permission.asked" && !event.question.forParent && (isOwn || event.waits))
      this.open.set(event.question.id, { question: event.question, requestId: event.requestId, isOwn });
    return [];
  }

  put(): void {
    for (const open of this.open.values()) if (!open.withdrawal) void this.ask(open);
  }

  /** Leaves the editor's own to the non-interactive policy. */
  passAll(): void {
    for (const [questionId, { isOwn }] of this.open) if (isOwn) this.send({ kind: "answer", questionId });
    this.withdrawAll();
  }

  withdrawAll(): void {
    for (const id of this.open.keys()) this.withdraw(id);
  }

  private withdraw(id: string, isAllowed = false): Notification[] {
    const { withdrawal, isAnnounced } = this.open.get(id) ?? {};
    this.open.delete(id);
    withdrawal?.abort();
    if (!isAnnounced) return [];
    const status = isAllowed ? "completed" : "failed";
    return this.updates.notifications({ sessionUpdate: "tool_call_update", toolCallId: id, status });
  }

  private async ask(open: Open): Promise<void> {
    const { question, isOwn } = open;
    const { signal } = (open.withdrawal = new AbortController());
    const put = async (): Promise<Reply> => {
      if (!isOwn && !(await this.seat.mayDecide(question))) return {};
      signal.throwIfAborted();
      return question.elicitation ? this.elicit(question.id, question.elicitation, signal) : this.permit(open, signal);
    };
    const reply = await put().catch((error): Reply => {
      if (!signal.aborted) this.editor.note(`the editor gave no answer to "${question.title}": ${messageOf(error)}`);
      return {};
    });
    // An editor cancels whatever it shows when its user stops or leaves, which decides nothing for another client.
    if (signal.aborted || (!isOwn && (reply.answer ?? "cancel") === "cancel")) return;
    this.send({ kind: "answer", questionId: question.id, who: this.editor.who, ...reply });
  }

  private async permit(open: Open, cancellationSignal: AbortSignal): Promise<Reply> {
    const { updates, editor } = this;
    const { question } = open;
    const { request } = question;
    const toolCall = updates.toolCall(request?.toolCall ?? toolCallOf(question), request?.sessionId);
    const announcement = { ...(toolCall as ToolCall), sessionUpdate: "tool_call" } as const;
    open.isAnnounced = !request;
    if (!request) await editor.link.notify(updates.notifications(announcement));
    cancellationSignal.throwIfAborted();
    const options = request?.options ?? ALLOW_OR_REJECT;
    const { outcome } = await editor.client.request(
      "session/request_permission",
      { sessionId: updates.addressOf(request?.sessionId), toolCall, options, _meta: request?._meta },
      { cancellationSignal, stopWaitingOnCancel: true },
    );
    if (outcome.outcome === "cancelled") return { answer: "cancel" };
    const chosen = options.find(({ optionId }) => optionId === outcome.optionId);
    if (!chosen) throw new Error("it chose none of the options");
    return { answer: chosen.kind, optionId: chosen.optionId };
  }

  private async elicit(id: string, elicitation: Elicitation, cancellationSignal: AbortSignal): Promise<Reply> {
    const { message, url, requestedSchema = {} } = elicitation;
    const mode = url === undefined ? "form" : "url";
    if (!this.editor.capabilities.elicitation?.[mode]) return {};
    const elicitationId = this.linkIds.get(url) ?? id;
    if (url !== undefined) this.linksPut.add(elicitationId);
    const asked = url === undefined ? { requestedSchema } : { url, elicitationId };
    const { action, content } = fieldsOf(
      await this.editor.client.request(
        "elicitation/create",
        { sessionId: this.updates.addressOf(undefined), mode, message, ...asked },
        { cancellationSignal, stopWaitingOnCancel: true },
      ),
    );
    if (action === "accept") return { answer: "allow_once", content: checkedContent(elicitation, fieldsOf(content)) };
    return { answer: action === "decline" ? "reject_once" : "cancel" };
  }

  private links(event: WireEvent): Notification[] {
    const mentions = (line: WireEvent["lines"][number]) => typeof line === "string" && line.includes("elicitationId");
    if (event.from !== "agent" || !event.lines.some(mentions)) return [];
    return mergedMessagesOf(event).flatMap(({ method, params }) => {
      const { url, elicitationId } = fieldsOf(params);
      if (method === "elicitation/create" && typeof elicitationId === "string")
        remember(this.linkIds, url, elicitationId);
      const isComplete = method === "elicitation/complete" && this.linksPut.delete(elicitationId);
      return isComplete ? [{ method, params: { elicitationId } }] : [];
    });
  }
}

/** A file call or a terminal. The command is its title, because that has the variables that it is run with. */
function toolCallOf({ id, kind, title, command, cwd, input, paths, preview }: PermissionQuestion): ToolCallUpdate {
  return {
    toolCallId: id,
    title: command ?? title,
    kind: kind as ToolKind,
    status: "pending",
    rawInput: { ...fieldsOf(input), cwd },
    locations: paths?.map((path) => ({ path })),
    content: preview ?? undefined,
  };
}
