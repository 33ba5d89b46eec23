// Turns acpx's record and raw traffic into the events of one of our logs.
import { type AgentFacts, factsOfResponse, factsOfUpdate } from "../agent-facts.ts";
import { agentKeyOf, quirksOf } from "../agents.ts";
import { splitCommandLine } from "../command-line.ts";
import type { LogEvent, WireEvent } from "../events.ts";
import { requestIdOf } from "../ids.ts";
import { INTERRUPTED, type Outcome } from "../outcome.ts";
import { failureOfAgentError, replyOf, replyOfFailure } from "../reply.ts";
import type { SessionSpec } from "../session.ts";
import { TurnTracker } from "../turn-tracker.ts";
import { readTokens, type TokenUsage } from "../usage.ts";
import { isObject, type RpcMessage, updateOf, wireEvent } from "../wire.ts";
import { TOKEN_KEYS } from "./record.ts";
import type { AcpxRecord } from "./schema.ts";

/** The events of one log record. */
export interface ImportStep {
  at: number;
  events: LogEvent[];
}

export interface ImportSource {
  record: AcpxRecord;
  history: RpcMessage[];
  promptTimes?: number[];
}

const CLIENT_METHODS = /^(initialize|authenticate|logout|session\/(?!update$|request_permission$))/;
const RUN_LENGTH = 2000;

export const agentOfRecord = (record: AcpxRecord): string =>
  agentKeyOf(record.agent_argv ?? splitCommandLine(record.agent_command));

export function tokensOfRecord(counts: Record<string, unknown>): TokenUsage | undefined {
  return readTokens(Object.fromEntries(Object.entries(TOKEN_KEYS).map(([ours, theirs]) => [ours, counts[theirs]])));
}

const isPrompt = (message: RpcMessage) => message.method === "session/prompt";

export function specOf(
  { record, history }: ImportSource,
  place: Pick<SessionSpec, "id" | "home" | "agent" | "cwd" | "name" | "importedFrom">,
): SessionSpec {
  const options = record.acpx?.session_options;
  const hasTurns = Boolean(record.messages?.length) || history.some(isPrompt);
  return {
    ...place,
    createdAt: Date.parse(record.created_at),
    // With no turn there is no conversation, and most agents have saved none to load.
    resume: hasTurns ? record.acp_session_id : undefined,
    options: {
      model: options?.model ?? undefined,
      allowedTools: options?.allowed_tools ?? undefined,
      maxTurns: options?.max_turns ?? undefined,
      systemPrompt: options?.system_prompt ?? undefined,
    },
  };
}

/** Each turn begins a step of its own, so that the writer can link it to the turn before. */
export function importSteps(source: ImportSource, spec: SessionSpec, { closed }: { closed: boolean }): ImportStep[] {
  const { record, history } = source;
  const lastUsed = Date.parse(record.last_used_at);
  const { acpx, cumulative_cost: cost } = record;
  const facts: AgentFacts = {
    protocolVersion: record.protocol_version ?? undefined,
    capabilities: record.agent_capabilities ?? undefined,
    title: record.title,
    mode: acpx?.current_mode_id ?? undefined,
    ...factsOfResponse({ configOptions: acpx?.config_options }),
    ...(cost?.amount != null && { cost: { amount: cost.amount, currency: cost.currency ?? "USD" } }),
  };
  const settings = {
    model: acpx?.session_options?.model ?? undefined,
    mode: acpx?.desired_mode_id ?? undefined,
    options: acpx?.desired_config_options ?? undefined,
  };
  // acpx drops old traffic when it rotates its log. For those turns, its summary of the messages is all there is.
  const earlier = trafficOfMessages(record, history.filter(isPrompt).length);
  return [
    { at: spec.createdAt, events: [{ type: "session.created", spec }] },
    ...turnSteps([...earlier, ...history], spec, (turn) => source.promptTimes?.[turn] ?? lastUsed),
    {
      at: lastUsed,
      events: [
        {
          type: "agent.opened",
          acpSessionId: record.acp_session_id,
          agentSessionId: record.agent_session_id ?? undefined,
        },
        { type: "agent.reported", facts },
        { type: "session.configured", settings },
      ],
    },
    ...(closed
      ? [{ at: Date.parse(record.closed_at ?? record.last_used_at), events: [{ type: "session.closed" } as const] }]
      : []),
  ];
}

function turnSteps(history: RpcMessage[], spec: SessionSpec, timeOf: (turn: number) => number): ImportStep[] {
  const steps: ImportStep[] = [{ at: spec.createdAt, events: [] }];
  const quirks = quirksOf(splitCommandLine(spec.agent));
  let turn: { requestId: string; tracker: TurnTracker } | undefined;
  let turns = 0;
  let run: { from: WireEvent["from"]; messages: RpcMessage[] } | undefined;
  const flush = (...events: LogEvent[]) => {
    const frames = run?.messages.map((message) => ({ message, line: JSON.stringify(message) }));
    steps.at(-1)!.events.push(...(frames ? [wireEvent(run!.from, frames, turn?.requestId)] : []), ...events);
    run = undefined;
  };
  const endTurn = (outcome: Outcome) => {
    flush(...(turn ? [{ type: "turn.ended", requestId: turn.requestId, outcome } as const] : []));
    turn = undefined;
  };
  for (const { message, from, answers } of withDirections(history)) {
    if (isPrompt(message)) {
      endTurn(INTERRUPTED);
      const requestId = requestIdOf(spec.id, turns.toString(16).padStart(16, "0"));
      steps.push({
        at: timeOf(turns++),
        events: [
          { type: "turn.started", requestId },
          { type: "turn.prompted", requestId },
        ],
      });
      turn = { requestId, tracker: new TurnTracker() };
    }
    if (run && run.from !== from) flush();
    if (run && run.messages.length >= RUN_LENGTH) {
      flush();
      steps.push({ at: steps.at(-1)!.at, events: [] });
    }
    (run ??= { from, messages: [] }).messages.push(message);
    const update = updateOf(message);
    if (update) turn?.tracker.observe(update);
    if (update?.sessionUpdate === "usage_update") flush({ type: "agent.reported", facts: factsOfUpdate(update)! });
    if (turn && answers === "session/prompt") {
      const { result, error } = message;
      const reply = isObject(error)
        ? replyOfFailure(failureOfAgentError({ ...error, message: String(error.message) }, ""), turn.tracker)
        : replyOf(result, turn.tracker, quirks, 0);
      endTurn(reply.outcome);
    }
  }
  endTurn(INTERRUPTED);
  return steps.filter(({ events }) => events.length > 0);
}

/** acpx does not store who sent a message. Both sides number their requests alike, so an answer goes to the latest. */
function* withDirections(
  history: RpcMessage[],
): Generator<{ message: RpcMessage; from: WireEvent["from"]; answers?: string }> {
  const open = new Map<unknown, string[]>();
  for (const message of history) {
    const { id, method } = message;
    if (typeof method === "string") {
      if (id !== undefined && !open.get(id)?.push(method)) open.set(id, [method]);
      yield { message, from: CLIENT_METHODS.test(method) ? "client" : "agent" };
    } else if ("result" in message || "error" in message) {
      const answers = open.get(id)?.pop();
      yield { message, answers, from: answers === undefined || CLIENT_METHODS.test(answers) ? "agent" : "client" };
    }
  }
}

/** Traffic that stands for all of the record's turns but the last `covered`. */
function trafficOfMessages(
  { messages, acp_session_id: sessionId, request_token_usage }: AcpxRecord,
  covered: number,
): RpcMessage[] {
  const turns: { prompt: unknown[]; updates: object[]; usage?: Record<string, unknown> }[] = [];
  for (const message of messages ?? []) {
    if (typeof message === "string") continue;
    if ("User" in message) {
      turns.push({
        prompt: message.User.content.map(promptBlock),
        updates: [],
        usage: request_token_usage?.[message.User.id ?? ""],
      });
    } else
      turns
        .at(-1)
        ?.updates.push(...message.Agent.content.flatMap((item) => updatesOf(item, message.Agent.tool_results ?? {})));
  }
  const jsonrpc = "2.0";
  return turns.slice(0, Math.max(0, turns.length - covered)).flatMap(({ prompt, updates, usage }, index) => {
    const id = `earlier-${index}`;
    const tokens = usage && tokensOfRecord(usage);
    return [
      { jsonrpc, id, method: "session/prompt", params: { sessionId, prompt } },
      ...updates.map((update) => ({ jsonrpc, method: "session/update", params: { sessionId, update } })),
      { jsonrpc, id, result: { stopReason: "end_turn", usage: tokens } },
    ];
  });
}

const textBlock = (text: unknown) => ({ type: "text", text: String(text) });

function promptBlock(item: Record<string, unknown>): object {
  if (isObject(item.Mention))
    return { type: "resource", resource: { uri: item.Mention.uri, text: item.Mention.content } };
  if (isObject(item.Image)) return { type: "image", data: item.Image.source, mimeType: "image/*" };
  if (isObject(item.Audio)) return { type: "audio", data: item.Audio.source, mimeType: item.Audio.mime_type };
  return textBlock(item.Text ?? "");
}

function updatesOf(
  { Text, Thinking, ToolUse }: Record<string, unknown>,
  results: Record<string, Record<string, unknown>>,
): object[] {
  if (Text !== undefined) return [{ sessionUpdate: "agent_message_chunk", content: textBlock(Text) }];
  if (isObject(Thinking)) return [{ sessionUpdate: "agent_thought_chunk", content: textBlock(Thinking.text) }];
  if (!isObject(ToolUse)) return [];
  const { is_error, content } = results[String(ToolUse.id)] ?? {};
  const call = {
    toolCallId: ToolUse.id,
    title: ToolUse.name,
    rawInput: ToolUse.input,
    rawOutput: isObject(content) ? content.Text : undefined,
  };
  return [{ sessionUpdate: "tool_call", ...call, status: is_error ? "failed" : "completed" }];
}
