import type { Work } from "../model/commands.ts";
import { failureOf } from "../model/errors.ts";
import { CANCELLED, failed, failureOfOutcome, type Outcome } from "../model/outcome.ts";
import type { SessionSpec } from "../model/session.ts";
import { messagesOf, replyText } from "../model/wire.ts";
import { withOneShot } from "./one-shot.ts";
import { Request } from "./request.ts";

export interface Trial {
  status: "ok" | "error" | "permission_denied" | "cancelled";
  outcome: Outcome;
  reply: string;
  wallMs: number;
}

/** Runs one agent's part of a comparison. Whatever goes wrong is its result, and does not stop the others. */
export async function runTrial(
  spec: Pick<SessionSpec, "agent" | "cwd" | "options">,
  prepare: () => Promise<Work>,
  signal: AbortSignal,
): Promise<Trial> {
  let began = Date.now();
  let ended: number | undefined;
  let reply = "";
  const run = async () => {
    const command = await prepare();
    began = Date.now();
    return withOneShot(spec, async (channel) => {
      const request = await Request.submit(channel, command);
      const outcome = await request.follow(
        (events) => events.forEach((event) => event.type === "wire" && (reply += replyText(messagesOf(event)))),
        signal,
      );
      ended = Date.now();
      return outcome;
    });
  };
  const outcome = signal.aborted ? CANCELLED : await run().catch((error) => failed(failureOf(error)));
  return { status: statusOf(outcome), outcome, reply, wallMs: (ended ?? Date.now()) - began };
}

function statusOf(outcome: Outcome): Trial["status"] {
  const code = failureOfOutcome(outcome)?.code;
  if (code === "TIMEOUT") return "cancelled";
  if (outcome.permissions?.denied || code === "PERMISSION_PROMPT_UNAVAILABLE") return "permission_denied";
  return code ? "error" : outcome.status === "cancelled" ? "cancelled" : "ok";
}
