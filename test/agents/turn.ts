// What a prompt's `--format json` output says about its turn.
import { expect } from "vitest";

export interface Turn {
  exitCode: number | undefined;
  protocol: 1 | 2;
  stopReason: string | undefined;
  reply: string;
  toolKinds: string[];
  /** All that the CLI printed, to explain a failed assertion. */
  transcript: string;
}

interface Message {
  result?: { stopReason?: string } | null;
  params?: {
    update?: { sessionUpdate: string; kind?: string; stopReason?: string; content?: { text?: string } };
  };
}

export function readTurn({ exitCode, stdout, stderr }: { exitCode?: number; stdout: string; stderr: string }): Turn {
  const messages = stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line) as Message);
  const updates = messages.flatMap(({ params }) => params?.update ?? []);
  const ends = [...updates, ...messages.flatMap(({ result }) => result ?? [])];
  return {
    exitCode,
    protocol: updates.some(({ sessionUpdate }) => sessionUpdate === "state_update") ? 2 : 1,
    stopReason: ends.findLast(({ stopReason }) => stopReason)?.stopReason,
    reply: updates
      .filter(({ sessionUpdate }) => sessionUpdate === "agent_message_chunk")
      .map(({ content }) => content?.text ?? "")
      .join(""),
    toolKinds: updates.flatMap(({ sessionUpdate, kind }) => (sessionUpdate.startsWith("tool_call") && kind) || []),
    transcript: `${stdout.replaceAll(/^(.{500}).+$/gm, "$1...")}\n${stderr}`,
  };
}

export function expectReply(turn: Turn, text: string): void {
  expect(turn, turn.transcript).toMatchObject({
    exitCode: 0,
    stopReason: "end_turn",
    reply: expect.stringContaining(text),
  });
}
