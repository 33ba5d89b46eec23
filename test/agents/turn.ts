// What a prompt's `--format json` output says about its turn.

export interface Turn {
  exitCode: number | undefined;
  stopReason: string | undefined;
  reply: string;
  toolKinds: string[];
  /** All that the CLI printed, to explain a failed assertion. */
  transcript: string;
}

interface Message {
  result?: { stopReason?: string } | null;
  params?: { update?: { sessionUpdate: string; kind?: string; content?: { text?: string } } };
}

export function readTurn({ exitCode, stdout, stderr }: { exitCode?: number; stdout: string; stderr: string }): Turn {
  const messages = stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line) as Message);
  const updates = messages.flatMap(({ params }) => params?.update ?? []);
  return {
    exitCode,
    stopReason: messages.findLast(({ result }) => result?.stopReason)?.result?.stopReason,
    reply: updates
      .filter(({ sessionUpdate }) => sessionUpdate === "agent_message_chunk")
      .map(({ content }) => content?.text ?? "")
      .join(""),
    toolKinds: updates.flatMap(({ sessionUpdate, kind }) => (sessionUpdate.startsWith("tool_call") && kind) || []),
    transcript: `${stdout.replaceAll(/^(.{500}).+$/gm, "$1...")}\n${stderr}`,
  };
}
