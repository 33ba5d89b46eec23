import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import { type AgentFacts, factsOfUpdate } from "../../model/agent-facts.ts";
import type { WireEvent } from "../../model/events.ts";
import { isFinished } from "../../model/tool-calls.ts";
import { isObject, type RpcMessage, type Update, updateOf, wireEvent } from "../../model/wire.ts";
import type { Frame } from "../../transport/acp/connection.ts";
import type { Journal } from "../journal.ts";
import type { Turn } from "../turn.ts";

export interface TrafficOptions {
  journal: Journal;
  onFacts(facts: AgentFacts): void;
  onToolCompleted(call: ToolCallUpdate): void;
}

const CONVERSATION_UPDATES = new Set([
  "user_message_chunk",
  "agent_message_chunk",
  "agent_thought_chunk",
  "tool_call",
  "tool_call_update",
  "plan",
  "plan_update",
  "compaction_update",
  "compaction_summary_chunk",
  "subagent_update",
  "subagent_activity",
  "session_message",
  "session_message_chunk",
]);
const MAX_CARRIED_TOOLS = 1000;

/** Copies one agent's traffic to the log in batches, each line credited to the request that it belongs to. */
export class Traffic {
  turn?: Turn;
  /** While the agent replays a loaded conversation, which is in the log already. */
  replaying = false;
  private readonly options: TrafficOptions;
  /** Tool calls that outlived their turn, and that turn's request id. */
  private readonly carriedTools = new Map<string, string>();
  private hasEndedTurn = false;

  constructor(options: TrafficOptions) {
    this.options = options;
  }

  received(frames: Frame[]): void {
    let run: Frame[] = [];
    let runOwner: string | undefined;
    let facts: AgentFacts | undefined;
    for (const frame of frames) {
      const update = updateOf(frame.message);
      const isConversation = update !== undefined && CONVERSATION_UPDATES.has(update.sessionUpdate);
      if (isConversation && this.replaying) continue;
      const change = update && !isConversation ? factsOfUpdate(update) : undefined;
      if (change) facts = { ...facts, ...change };
      const owner = isConversation ? this.credit(update) : this.currentRequest;
      if (update && this.turn?.phase === "prompted" && owner === this.turn.job.requestId) {
        const completed = this.turn.tracker.observe(update);
        if (completed) this.options.onToolCompleted(completed);
        if (change?.cost) this.turn.awaitsCost = false;
      }
      if (owner !== runOwner) {
        this.record("agent", run, runOwner);
        [run, runOwner] = [[], owner];
      }
      run.push(frame);
      // Decided here, in wire order: the rest of this very chunk is already out of turn.
      if (frame.answers === "session/prompt" && endsTurn(frame.message) && this.turn?.settleMs === 0)
        this.turn.phase = "over";
    }
    this.record("agent", run, runOwner);
    if (facts) this.options.onFacts(facts);
  }

  sent(frame: Frame): void {
    const message = withoutMcpSecrets(frame.message);
    this.record(
      "client",
      [message === frame.message ? frame : { message, line: JSON.stringify(message) }],
      this.currentRequest,
    );
  }

  endTurn(): void {
    const { turn, carriedTools } = this;
    if (!turn) return;
    for (const toolCallId of turn.tracker.openTools.keys()) carriedTools.set(toolCallId, turn.job.requestId);
    for (const oldest of carriedTools.keys()) if (carriedTools.size > MAX_CARRIED_TOOLS) carriedTools.delete(oldest);
    turn.phase = "over";
    this.hasEndedTurn = true;
  }

  get hasOpenTools(): boolean {
    return this.carriedTools.size > 0 || (this.turn?.phase === "prompted" && this.turn.tracker.openTools.size > 0);
  }

  private get currentRequest(): string | undefined {
    const { turn } = this;
    return turn?.job.kind === "prompt" && turn.phase !== "over" ? turn.job.requestId : undefined;
  }

  private credit(update: Update): string | undefined {
    if (update.sessionUpdate === "tool_call") this.carriedTools.delete(update.toolCallId);
    if (update.sessionUpdate === "tool_call_update" && this.carriedTools.has(update.toolCallId)) {
      const owner = this.carriedTools.get(update.toolCallId);
      if (isFinished(update)) this.carriedTools.delete(update.toolCallId);
      return owner;
    }
    // Before its prompt is sent, a turn has no output: this is left over from an earlier one.
    return this.turn?.phase === "preparing" && this.hasEndedTurn ? undefined : this.currentRequest;
  }

  private record(from: WireEvent["from"], frames: Frame[], requestId: string | undefined): void {
    if (frames.length === 0) return;
    this.options.journal.append(wireEvent(from, frames, requestId));
  }
}

/** An error may be retried, and v2 answers a prompt that steers with only the id of its message. */
const endsTurn = ({ error, result }: RpcMessage) =>
  !error && !(isObject(result) && "messageId" in result && !result.stopReason);

function withoutMcpSecrets(message: RpcMessage): RpcMessage {
  const { params } = message;
  if (!isObject(params) || !Array.isArray(params.mcpServers) || params.mcpServers.length === 0) return message;
  const hide = (pairs?: { name: string }[]) => pairs?.map(({ name }) => ({ name, value: "[redacted]" }));
  const mcpServers = params.mcpServers.map((server) => ({
    ...server,
    env: hide(server.env),
    headers: hide(server.headers),
    // Tokens are passed in arguments and addresses too.
    args: server.args?.map(() => "[redacted]"),
    url: server.url && (URL.canParse(server.url) ? new URL(server.url).origin : "[redacted]"),
  }));
  return { ...message, params: { ...params, mcpServers } };
}
