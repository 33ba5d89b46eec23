// What the bus tests write, and how they read it back.
import { LogReader, LogWriter } from "../../transport/bus/log.ts";
import { randomId } from "../../transport/system/random.ts";
import { collect } from "./server.ts";

export const SEAL_KEY = randomId(32);

export const note = (text, padding = 0) => [{ type: "agent.stderr", text: String(text), padding: "x".repeat(padding) }];

export const textOf = ({ events }) => events[0].text;

export function writerOf(bus, sessionId, options = {}) {
  const { signal } = new AbortController();
  return new LogWriter({ bus, key: sessionId, writerId: randomId(), after: 0, signal, onStoreFull() {}, ...options });
}

export const readLog = (bus, sessionId, after = 0) => collect(new LogReader(bus, sessionId, after).toEnd());

export const promptOf = (text, options = {}) => ({
  kind: "prompt",
  prompt: [{ type: "text", text }],
  options,
  caller: { argv: ["agent"], env: { API_KEY: "a-secret-value" }, umask: 0o022, mcpServers: [], auth: {} },
});
