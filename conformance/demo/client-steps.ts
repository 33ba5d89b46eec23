import { resolve } from "node:path";
import type { PermissionOption, ToolCall } from "@agentclientprotocol/sdk";
import { messageOf } from "../../model/errors.ts";
import { oneOf } from "./session.ts";
import { required, splitFirstWord, splitWords } from "./step-arguments.ts";
import type { Turn } from "./turn.ts";

const TOOL_KINDS = [
  "read",
  "edit",
  "delete",
  "move",
  "search",
  "execute",
  "think",
  "fetch",
  "switch_mode",
  "other",
] as const;

const PERMISSION_OPTIONS: PermissionOption[] = [
  { optionId: "allow_once", kind: "allow_once", name: "Allow" },
  { optionId: "allow_always", kind: "allow_always", name: "Always allow" },
  { optionId: "reject_once", kind: "reject_once", name: "Reject" },
  { optionId: "reject_always", kind: "reject_always", name: "Always reject" },
];

export function read(turn: Turn, rest: string): Promise<void> {
  const { session, client, capabilities } = turn.context;
  const name = required(rest.trim(), "PATH");
  const path = resolve(session.cwd, name);
  return asToolCall(turn, { kind: "read", title: `Read ${name}`, locations: [{ path }] }, async () => {
    if (!capabilities.fs?.readTextFile) throw new Error("the client does not offer file reads");
    const { content } = await client.request("fs/read_text_file", { sessionId: session.id, path });
    return { text: content, succeeded: true };
  });
}

export function write(turn: Turn, rest: string): Promise<void> {
  const { session, client, capabilities } = turn.context;
  const [name, content] = splitFirstWord(rest);
  const path = resolve(session.cwd, required(name, "PATH"));
  return asToolCall(turn, { kind: "edit", title: `Write ${name}`, locations: [{ path }] }, async () => {
    if (!capabilities.fs?.writeTextFile) throw new Error("the client does not offer file writes");
    await client.request("fs/write_text_file", { sessionId: session.id, path, content });
    return { text: `wrote ${name}`, succeeded: true };
  });
}

export function run(turn: Turn, rest: string): Promise<void> {
  const { session, client, capabilities, signal } = turn.context;
  const [program, ...args] = splitWords(rest);
  const command = required(program, "CMD");
  return asToolCall(turn, { kind: "execute", title: `Run ${rest.trim()}` }, async (call) => {
    if (!capabilities.terminal) throw new Error("the client does not offer terminals");
    const terminal = await client.createTerminal({ sessionId: session.id, command, args, cwd: session.cwd });
    try {
      await turn.updateTool(call, { content: [{ type: "terminal", terminalId: terminal.id }] });
      const exit = await unlessAborted(terminal.waitForExit(), signal);
      const { output } = await terminal.currentOutput();
      if (exit.exitCode === 0) return { text: output, succeeded: true };
      const ending = exit.signal ? `signal ${exit.signal}` : `exit ${exit.exitCode}`;
      return { text: `${output.trimEnd()}\n${ending}`.trimStart(), succeeded: false };
    } finally {
      // Releasing also kills the command, which is what a cancelled turn needs.
      await terminal.release();
    }
  });
}

export function ask(turn: Turn, rest: string): Promise<void> {
  const { session, client } = turn.context;
  const [word, target] = splitFirstWord(rest.trim());
  const kind = oneOf(TOOL_KINDS, word, "KIND");
  const locations = target ? [{ path: resolve(session.cwd, target) }] : [];
  return asToolCall(turn, { kind, title: rest.trim(), locations, status: "pending" }, async (toolCall) => {
    const { outcome } = await client.request("session/request_permission", {
      sessionId: session.id,
      toolCall,
      options: PERMISSION_OPTIONS,
    });
    const choice = outcome.outcome === "selected" ? outcome.optionId : "cancelled";
    return { text: choice, succeeded: choice.startsWith("allow") };
  });
}

/** Shows the work as a tool call and says its result. A refusal is a result too: the turn goes on. */
async function asToolCall(
  turn: Turn,
  tool: Omit<ToolCall, "toolCallId">,
  work: (call: ToolCall) => Promise<{ text: string; succeeded: boolean }>,
): Promise<void> {
  const call = await turn.startTool(tool);
  const { text, succeeded } = await work(call).catch((error: unknown) => ({
    text: `error: ${messageOf(error)}`,
    succeeded: false,
  }));
  await turn.updateTool(call, { status: succeeded ? "completed" : "failed" });
  turn.context.signal.throwIfAborted();
  await turn.say(text);
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((settle, reject) => {
    work.then(settle, reject);
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason), { once: true });
  });
}
