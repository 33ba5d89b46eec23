// acpx's session record, which `sessions show`, `sessions list`, archives and the runtime's session stores all use.
import type { ContentBlock } from "@agentclientprotocol/sdk";
import { modelName, modelsOf, optionFor } from "../agent-facts.ts";
import { acpxCommandOf } from "../agents.ts";
import { splitCommandLine } from "../command-line.ts";
import { publicId } from "../ids.ts";
import { type SessionState, totalUsage } from "../session.ts";
import { isoTime } from "../time.ts";
import { isFinished, toolOutputText } from "../tool-calls.ts";
import type { ReplyItem, Transcript, TranscriptEntry } from "../transcript.ts";
import type { TokenUsage } from "../usage.ts";

export const RECORD_SCHEMA = "acpx.session.v1";

export const TOKEN_KEYS = {
  inputTokens: "input_tokens",
  outputTokens: "output_tokens",
  cachedReadTokens: "cache_read_input_tokens",
  cachedWriteTokens: "cache_creation_input_tokens",
  thoughtTokens: "thought_tokens",
  totalTokens: "total_tokens",
} as const;

/** As acpx stores it. `live`: the owner and agent that the state names are still running. */
export function diskRecord(state: SessionState, transcript: Transcript, live: boolean) {
  const { spec, facts, settings, lastExit, lastTurn } = state;
  const { tokens, cost = {} } = totalUsage(state);
  const [currency, amount] = Object.entries(cost)[0] ?? [];
  const models = modelsOf(facts);
  const command = acpxCommandOf(spec.agent);
  const usageByRequest = Object.entries(transcript.usageByRequest()).map(
    ([id, usage]) => [id, tokenRecord(usage)] as const,
  );
  const { allowedTools, maxTurns, systemPrompt } = spec.options ?? {};
  return {
    schema: RECORD_SCHEMA,
    acpx_record_id: spec.id,
    acp_session_id: state.acpSessionId ?? spec.id,
    agent_session_id: state.agentSessionId,
    agent_command: command,
    agent_argv: splitCommandLine(command),
    cwd: spec.cwd,
    name: spec.name,
    created_at: isoTime(spec.createdAt),
    last_used_at: isoTime(state.lastUsedAt),
    last_seq: state.seq,
    last_request_id: lastTurn && publicId(lastTurn.requestId),
    // Required by acpx. Our log is one subject on the bus, and is never rotated.
    event_log: {
      active_path: `acp.log.${spec.id}`,
      segment_count: 1,
      max_segment_bytes: Number.MAX_SAFE_INTEGER,
      max_segments: 1,
      last_write_at: isoTime(state.lastUsedAt),
      last_write_error: null,
    },
    closed: state.closedAt !== undefined,
    closed_at: isoTime(state.closedAt),
    pid: live ? state.agent?.pid : undefined,
    agent_started_at: isoTime(state.agent?.startedAt ?? lastExit?.startedAt),
    last_prompt_at: isoTime(lastTurn?.at),
    ...(lastExit &&
      !lastExit.expected && {
        last_agent_exit_code: lastExit.code,
        last_agent_exit_signal: lastExit.signal,
        last_agent_exit_at: isoTime(lastExit.at),
        last_agent_disconnect_reason: "process_exit",
      }),
    protocol_version: facts.protocolVersion,
    agent_capabilities: facts.capabilities,
    title: facts.title ?? null,
    messages: transcript.entries.map(messageOf),
    updated_at: isoTime(state.lastUsedAt),
    cumulative_token_usage: tokenRecord(tokens),
    cumulative_cost: currency === undefined ? undefined : { amount, currency },
    request_token_usage: Object.fromEntries(usageByRequest),
    acpx: {
      desired_mode_id: settings.mode,
      desired_config_options: Object.keys(settings.options ?? {}).length > 0 ? settings.options : undefined,
      current_mode_id: facts.mode,
      current_model_id: models.current,
      available_models: models.available,
      available_model_names:
        models.available && Object.fromEntries(models.available.map((id) => [id, modelName(facts, id)])),
      model_control: models.available && (optionFor(facts, "model") ? "config_option" : "legacy_set_model"),
      available_commands: facts.commands?.map(({ name, description, input }) => ({
        name,
        description,
        has_input: input != null,
      })),
      config_options: facts.configOptions,
      session_options: {
        model: settings.model,
        allowed_tools: allowedTools,
        max_turns: maxTurns,
        system_prompt: systemPrompt,
      },
    },
    imported_from: spec.importedFrom && {
      record_id: spec.importedFrom.recordId,
      cwd_original: spec.importedFrom.cwd,
      exported_by: spec.importedFrom.exportedBy ?? "acpx",
      exported_at: spec.importedFrom.exportedAt ?? isoTime(spec.createdAt),
    },
  };
}

const KEPT_KEYS = new Set(["updated_at", "cumulative_token_usage", "cumulative_cost", "request_token_usage"]);

/** A record as acpx prints it, and as it hands it to a session store. */
export function camelCased(record: object): Record<string, unknown> {
  return renameKeys(record, (key) => key.replaceAll(/_(\w)/g, (_, letter: string) => letter.toUpperCase()));
}

export function snakeCased(record: object): Record<string, unknown> {
  return renameKeys(record, (key) => key.replaceAll(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
}

function renameKeys(record: object, rename: (key: string) => string): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(record).map(([key, value]) => [KEPT_KEYS.has(key) ? key : rename(key), value]),
  );
}

function tokenRecord(tokens: TokenUsage = {}): Record<string, number> {
  const counts = Object.entries(TOKEN_KEYS).map(([ours, theirs]) => [theirs, tokens[ours as keyof typeof TOKEN_KEYS]]);
  return Object.fromEntries(counts.filter(([, count]) => count !== undefined));
}

function messageOf(entry: TranscriptEntry): object {
  if (entry.role === "user") return { User: { id: entry.requestId, content: entry.prompt.map(userContent) } };
  const calls = entry.items.flatMap((item) => (item.type === "tool" ? [item.call] : []));
  const results = calls.map((call) => [
    call.toolCallId,
    {
      tool_use_id: call.toolCallId,
      tool_name: String(call.title),
      is_error: call.status === "failed",
      content: { Text: toolOutputText(call) },
    },
  ]);
  return { Agent: { content: entry.items.map(agentContent), tool_results: Object.fromEntries(results) } };
}

function userContent(block: ContentBlock): object {
  switch (block.type) {
    case "text":
      return { Text: block.text };
    case "image":
      return { Image: { source: block.data, size: null } };
    case "audio":
      return { Audio: { source: block.data, mime_type: block.mimeType } };
    case "resource":
      return {
        Mention: {
          uri: block.resource?.uri,
          content: block.resource && "text" in block.resource ? block.resource.text : "",
        },
      };
    default:
      return { Mention: { uri: block.uri, content: block.name } };
  }
}

function agentContent(item: ReplyItem): object {
  if (item.type !== "tool")
    return item.type === "text" ? { Text: item.text } : { Thinking: { text: item.text, signature: null } };
  const { toolCallId: id, title, rawInput: input = {}, status } = item.call;
  const is_input_complete = isFinished({ status });
  return {
    ToolUse: {
      id,
      name: String(title),
      raw_input: JSON.stringify(input),
      input,
      is_input_complete,
      thought_signature: null,
    },
  };
}
