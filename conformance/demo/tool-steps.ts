import { resolve } from "node:path";
import { RequestError, type ToolCall } from "@agentclientprotocol/sdk";
import { messageOf } from "../../model/errors.ts";
import { failureOfAgentError } from "../../model/reply.ts";
import { oneOf, required, splitFirstWord, splitWords, wholeNumber } from "./step-arguments.ts";
import type { Turn } from "./turn.ts";
import { isAllowed } from "./wire.ts";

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

export function read(turn: Turn, rest: string): Promise<void> {
  const name = required(rest.trim(), "PATH");
  const path = resolve(turn.session.cwd, name);
  const tool = { kind: "read" as const, title: `Read ${name}`, locations: [{ path }], status: turn.wire.toolsStartAs };
  return asToolCall(turn, tool, async (call) => ({ text: await turn.wire.read(turn, call, path), succeeded: true }));
}

export function write(turn: Turn, rest: string): Promise<void> {
  const [name, content] = splitFirstWord(rest);
  const path = resolve(turn.session.cwd, required(name, "PATH"));
  const tool = { kind: "edit" as const, title: `Write ${name}`, locations: [{ path }], status: turn.wire.toolsStartAs };
  return asToolCall(turn, tool, async (call) => {
    await turn.wire.write(turn, call, path, content);
    return { text: `wrote ${name}`, succeeded: true };
  });
}

export function run(turn: Turn, rest: string): Promise<void> {
  const [program, ...args] = splitWords(rest);
  const command = required(program, "CMD");
  const tool = { kind: "execute" as const, title: `Run ${rest.trim()}`, status: turn.wire.toolsStartAs };
  return asToolCall(turn, tool, async (call) => {
    const { output, exitCode, signal } = await turn.wire.run(turn, call, command, args);
    if (exitCode === 0) return { text: output, succeeded: true };
    const ending = signal ? `signal ${signal}` : `exit ${exitCode}`;
    return { text: `${output.trimEnd()}\n${ending}`.trimStart(), succeeded: false };
  });
}

export function ask(turn: Turn, rest: string): Promise<void> {
  const [word, target] = splitFirstWord(rest.trim());
  const kind = oneOf(TOOL_KINDS, word, "KIND");
  const locations = target ? [{ path: resolve(turn.session.cwd, target) }] : [];
  return asToolCall(turn, { kind, title: rest.trim(), locations, status: "pending" }, async (call) => {
    const choice = await turn.askPermission(turn.wire.permissionFor(call));
    return { text: choice, succeeded: isAllowed(choice) };
  });
}

export function withdraw(turn: Turn, rest: string): Promise<void> {
  const delayMs = wholeNumber(rest.trim(), "MS");
  return asToolCall(turn, { kind: "other", title: "A question to withdraw", status: "pending" }, async (call) => {
    const choice = await turn.askPermission(turn.wire.permissionFor(call), delayMs).catch((error: unknown) => {
      if (error instanceof RequestError) return `error ${error.code}`;
      throw error;
    });
    return { text: choice, succeeded: isAllowed(choice) };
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
    text: `error: ${error instanceof RequestError ? failureOfAgentError(error, "").message : messageOf(error)}`,
    succeeded: false,
  }));
  const failure = turn.signal.aborted ? turn.wire.cancelledToolsEndAs : "failed";
  await turn.updateTool(call, { status: succeeded ? "completed" : failure });
  turn.signal.throwIfAborted();
  await turn.say(text);
}
