import { usageError } from "./errors.ts";
import { isLoopback } from "./farm/outside-bus.ts";
import { redactor } from "./launch.ts";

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

/** What to connect with. A user and password in the address become a header, since `fetch` takes no such address. */
export function endpointOf({ url, headers }: RemoteAgent): { url: string; headers: Record<string, string> } {
  const address = new URL(url);
  const { username, password } = address;
  address.username = address.password = address.hash = "";
  const login = Buffer.from(unescape(`${username}:${password}`), "latin1").toString("base64");
  const isGiven = Object.keys(headers ?? {}).some((name) => name.toLowerCase() === "authorization");
  return {
    url: address.href,
    headers: { ...((username || password) && !isGiven && { Authorization: `Basic ${login}` }), ...headers },
  };
}

/** For the words of a library or a server, which may quote a header or the address. */
export function withoutSecrets(text: string, remote: RemoteAgent): string {
  const { url, headers } = endpointOf(remote);
  const { search, searchParams } = new URL(url);
  const secrets = [...Object.values(headers), ...searchParams.values(), ...search.slice(1).split("&")];
  // A server may quote a token without its scheme.
  const auth = Object.fromEntries(secrets.flatMap((secret) => secret.split(/\s+/)).entries());
  return redactor({ caller: { env: {}, auth } })(text);
}
