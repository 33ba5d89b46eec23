import { createInterface } from "node:readline/promises";
import type { Answer } from "../model/commands.ts";
import type { PermissionQuestion } from "../model/permissions.ts";
import { summarizeInput } from "../model/tool-calls.ts";
import { inert, inertLine } from "./render/inert.ts";
import { describeDiffs } from "./render/tool-call.ts";

/** Asks the person at the terminal. Gives nothing if `signal` withdraws the question. */
export async function askOnTerminal(
  { title, kind, input, request }: PermissionQuestion,
  signal: AbortSignal,
): Promise<Answer | undefined> {
  // The title is the agent's description; what will really happen is shown whole.
  const detail = summarizeInput(input);
  const lines = [
    ...(detail && !title.includes(detail) ? [`  input: ${inert(detail)}`] : []),
    ...describeDiffs(request?.toolCall.content),
  ];
  // Not in raw mode, so Ctrl-C still interrupts the turn.
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  try {
    const question = `\n${lines.map((line) => `${line}\n`).join("")}[permission] Allow ${inertLine(title)} [${inertLine(kind)}]? (y/N) `;
    const ended = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
    return /^y(es)?$/i.test((await Promise.race([terminal.question(question, { signal }), ended])).trim())
      ? "allow_once"
      : "reject_once";
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  } finally {
    terminal.close();
  }
}
