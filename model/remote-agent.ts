import { usageError } from "./errors.ts";
import { isLoopback } from "./farm/outside-bus.ts";

/** An agent that is reached over WebSocket or HTTP. It gets nothing of this machine that is not granted here. */
export interface RemoteAgent {
  url: string;
  headers?: Record<string, string>;
  fs?: boolean;
  terminal?: boolean;
  mcpServers?: boolean;
  /** Allows plain text off loopback. */
  insecure?: boolean;
}

/** Carries a `RemoteAgent` to the bridge. Its name marks it as a secret. */
export const REMOTE_AGENT_VARIABLE = "ACPBUS_REMOTE_AGENT_CREDENTIALS";

export const isAgentUrl = (text: string): boolean => /^(wss?|https?):\/\//i.test(text);

/** The address without its password or query, which may be secrets. Sessions are stored under it. */
export function publicAddress({ url }: Pick<RemoteAgent, "url">): string {
  if (!isAgentUrl(url) || !URL.canParse(url))
    throw usageError("The agent's address is not a valid URL.", "Give it as wss://host/path or https://host/path.");
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

export function requireSecure({ url, insecure }: RemoteAgent): void {
  const { protocol, hostname, host } = new URL(url);
  if (insecure || protocol.endsWith("ss:") || protocol === "https:" || isLoopback(hostname)) return;
  const hint = 'Use wss:// or https://, or set `"insecure": true` beside its `url` in the config.';
  throw usageError(`Plain text to ${host} is refused: it is not on loopback.`, hint, "AGENT_PLAINTEXT");
}
