import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { PromptResponse } from "@agentclientprotocol/sdk/unstable";
import { messageOf } from "../../model/errors.ts";
import { runStep } from "./steps.ts";
import { countWords, Turn, type TurnContext } from "./turn.ts";

const STEP_SEPARATOR = " ; ";

export async function answerPrompt(prompt: ContentBlock[], context: TurnContext): Promise<PromptResponse> {
  const script = prompt.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
  const turn = new Turn(context);
  try {
    for (const step of script.split(STEP_SEPARATOR)) {
      context.signal.throwIfAborted();
      await runStep(turn, step);
    }
    scheduleLateWork(turn);
  } catch (error) {
    // ACP wants a cancelled turn to end with a stop reason, whatever the cancellation broke.
    if (!context.signal.aborted) throw error;
  }
  const inputTokens = countWords(script);
  return {
    stopReason: context.signal.aborted ? "cancelled" : "end_turn",
    usage: { inputTokens, outputTokens: turn.wordsSaid, totalTokens: inputTokens + turn.wordsSaid },
  };
}

function scheduleLateWork({ afterResponse, context }: Turn): void {
  for (const { delayMs, work } of afterResponse) {
    const start = (): void => {
      if (!context.session.closed) work().catch((error) => console.error(`late update lost: ${messageOf(error)}`));
    };
    // Unreferenced, so that it does not keep the process alive once stdin has ended.
    setTimeout(start, delayMs).unref();
  }
}
