import type { AuthMethod, ContentBlock, PromptCapabilities, SystemPrompt } from "@agentclientprotocol/sdk";
import type { AgentFacts } from "./agent-facts.ts";
import type { Quirks } from "./quirks.ts";
import type { Caller } from "./commands.ts";
import type { Failure } from "./errors.ts";
import { authVariable, productVariable } from "./launch.ts";
import type { SessionOptions } from "./session.ts";

/** It is run by a person, and must never be passed to `authenticate`. */
export const isTerminalLogin = (method: AuthMethod) => "type" in method && method.type === "terminal";

/** The first advertised method that the caller has a secret for. */
export function chooseAuthMethod(methods: AuthMethod[], { env, auth }: Caller, quirks: Quirks): string | undefined {
  const ids = methods.filter((method) => !isTerminalLogin(method)).map(({ id }) => id);
  const configured = Object.keys(auth).map(authVariable);
  return (
    ids.find((id) => productVariable(env, `AUTH_${authVariable(id)}`) || configured.includes(authVariable(id))) ??
    quirks.implicitAuth?.find(({ methodId, variable }) => ids.includes(methodId) && (!variable || env[variable]))
      ?.methodId
  );
}

export function authHint(methods: AuthMethod[], quirks: Quirks): string {
  const variables = methods.map(({ id }) => `ACPBUS_AUTH_${authVariable(id)}`);
  const general = `Log in with \`auth login\` or the agent's own CLI${variables.length > 0 ? `, or set ${variables.join(" or ")}` : ""}.`;
  return quirks.login ?? general;
}

/** The `_meta` of `session/new`, `load` and `resume`. */
export function sessionMeta(options: SessionOptions = {}, { env }: Caller, quirks: Quirks): object | undefined {
  const { systemPrompt, ...limits } = options;
  const withUser = productVariable(env, "CLAUDE_INCLUDE_USER_SETTINGS") === "1";
  const settingSources = quirks.settingSources && [...(withUser ? ["user"] : []), ...quirks.settingSources];
  const chosen = Object.entries({ ...limits, settingSources }).filter(([, value]) => value !== undefined);
  if (chosen.length === 0 && systemPrompt === undefined) return undefined;
  return { ...(chosen.length > 0 && { claudeCode: { options: Object.fromEntries(chosen) } }), systemPrompt };
}

/** For an agent that takes it as ACP has it; others get it in `_meta`. One that cannot replace its own has it appended. */
export function standardSystemPrompt(
  { systemPrompt }: SessionOptions,
  { capabilities }: AgentFacts,
): SystemPrompt | undefined {
  const offered = capabilities?.sessionCapabilities?.systemPrompt;
  if (systemPrompt === undefined || !offered) return undefined;
  const replaces = typeof systemPrompt === "string";
  const text = replaces ? systemPrompt : systemPrompt.append;
  return { mode: replaces && offered.mode?.override ? "override" : "append", content: [{ type: "text", text }] };
}

export function limitArguments({ maxTurns, allowedTools }: SessionOptions = {}, { limitFlags }: Quirks): string[] {
  if (!limitFlags) return [];
  const spell = (tool: string) => (limitFlags.upperCaseTools.includes(tool.toLowerCase()) ? tool.toUpperCase() : tool);
  return [
    ...(maxTurns === undefined ? [] : [`--max-turns=${maxTurns}`]),
    ...(allowedTools ? [`--allowed-tools=${allowedTools.map(spell).join(",")}`] : []),
  ];
}

const CAPABILITY_FOR: Record<string, keyof PromptCapabilities> = {
  image: "image",
  audio: "audio",
  resource: "embeddedContext",
};

export function unsupportedContent(prompt: ContentBlock[], offered: PromptCapabilities = {}): Failure | undefined {
  const block = prompt.find(({ type }) => CAPABILITY_FOR[type] && !offered[CAPABILITY_FOR[type]]);
  return (
    block && {
      code: "USAGE",
      detailCode: "UNSUPPORTED_PROMPT_CONTENT",
      origin: "acp",
      message: `The agent does not take ${block.type} content in a prompt.`,
      hint: "Leave that attachment or block out, or name the file in the prompt.",
    }
  );
}
