import {
  type InitializeResponse,
  type ListSessionsRequest,
  type ListSessionsResponse,
  type PromptResponse,
  RequestError,
  type SessionModeState,
  type StopReason,
} from "@agentclientprotocol/sdk";
import type { AgentFacts } from "../../model/agent-facts.ts";
import { AcpbusError, ERROR_CODES, failureOf, usageError } from "../../model/errors.ts";
import type { Outcome } from "../../model/outcome.ts";
import { PRODUCT } from "../../model/product.ts";
import { supports } from "../../model/protocol/capabilities.ts";
import type { SessionState } from "../../model/session.ts";
import { isoTime } from "../../model/time.ts";

const PAGE_SESSIONS = 100;
const STOP_REASONS: StopReason[] = ["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"];

/** Of an agent that has never run here. If it takes less, the request that needs more fails and says so. */
const ASSUMED: AgentFacts = {
  capabilities: {
    promptCapabilities: { image: true, embeddedContext: true },
    mcpCapabilities: { http: true },
  },
};

export function handshake(facts = ASSUMED): InitializeResponse {
  const { promptCapabilities: prompts, mcpCapabilities: mcp } = facts.capabilities ?? {};
  return {
    protocolVersion: 1,
    agentInfo: PRODUCT,
    authMethods: [],
    agentCapabilities: {
      loadSession: true,
      promptCapabilities: {
        image: Boolean(prompts?.image),
        audio: Boolean(prompts?.audio),
        embeddedContext: Boolean(prompts?.embeddedContext),
      },
      mcpCapabilities: { http: Boolean(mcp?.http), sse: Boolean(mcp?.sse) },
      sessionCapabilities: {
        list: {},
        resume: {},
        close: {},
        ...(supports(facts, "directories") && { additionalDirectories: {} }),
      },
    },
  };
}

export function modesOf({ mode, modes, modeDetails = [] }: AgentFacts): SessionModeState | undefined {
  if (mode === undefined || !modes) return undefined;
  const availableModes = modes.map((id) => {
    const { name, description } = modeDetails.find((details) => details.id === id) ?? {};
    return { id, name: String(name ?? id), description: description ? String(description) : undefined };
  });
  return { currentModeId: mode, availableModes };
}

export function promptResponse({ error, status, stopReason, usage, _meta }: Outcome): PromptResponse {
  if (error) throw new AcpbusError(error);
  const { partial: _partial, ...counts } = usage ?? {};
  const isWhole =
    [counts.inputTokens, counts.outputTokens, counts.totalTokens].every((count) => count !== undefined) &&
    Object.values(counts).every((count) => Number.isInteger(count) && count >= 0);
  return {
    stopReason: STOP_REASONS.find((known) => known === stopReason) ?? (status === "cancelled" ? status : "end_turn"),
    ...(isWhole && { usage: counts }),
    _meta,
  };
}

/** The cursor is a place in the order of use, so a session that is used between two pages shifts no other. */
export function sessionPage(all: SessionState[], { cwd, cursor }: ListSessionsRequest): ListSessionsResponse {
  if (cursor != null && !/^\d{16}-[0-9a-f]{16}$/.test(cursor))
    throw usageError("That is not a cursor of this list.", "Leave it out to start again.");
  const placeOf = ({ lastUsedAt, spec }: SessionState) => `${String(lastUsedAt).padStart(16, "0")}-${spec.id}`;
  const rest = all
    .filter((state) => cursor == null || placeOf(state) < cursor)
    .sort((a, b) => (placeOf(a) < placeOf(b) ? 1 : -1));
  const sessions = rest.slice(0, PAGE_SESSIONS).map(({ spec, facts, lastUsedAt }) => ({
    sessionId: spec.id,
    // The editor's own name for the directory, which may be a link to it.
    cwd: cwd ?? spec.cwd,
    additionalDirectories: spec.options?.directories,
    title: facts.title ?? spec.name,
    updatedAt: isoTime(lastUsedAt),
  }));
  return { sessions, nextCursor: rest.length > PAGE_SESSIONS ? placeOf(rest[PAGE_SESSIONS - 1]!) : undefined };
}

/** The agent's own error keeps its code and data. */
export function requestError(error: unknown): RequestError {
  if (error instanceof RequestError) return error;
  const { code, detailCode, message, hint, retryable, agentError } = failureOf(error);
  const text = [message, hint].filter(Boolean).join("\n");
  return agentError && Number.isInteger(agentError.code)
    ? new RequestError(agentError.code, text, agentError.data)
    : new RequestError(ERROR_CODES[code].rpc, text, { code, detailCode, retryable });
}
