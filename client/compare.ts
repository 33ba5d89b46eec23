import { AnswerText } from "../model/answer-text.ts";
import type { Work } from "../model/commands.ts";
import { failureOf } from "../model/errors.ts";
import { CANCELLED, failed, failureOfOutcome, type Outcome } from "../model/outcome.ts";
import { mergedMessagesOf } from "../model/wire.ts";
import { type OneShotSpec, type Route, withOneShot } from "./one-shot.ts";

export interface Trial {
  status: "ok" | "error" | "permission_denied" | "cancelled";
  outcome: Outcome;
  reply: string;
  wallMs: number;
}

/** Runs one agent's part of a comparison. Whatever goes wrong is its result, and does not stop the others. */
export async function runTrial(
  spec: OneShotSpec,
  prepare: () => Promise<Work>,
  route: Route,
  signal: AbortSignal,
): Promise<Trial> {
  let began = Date.now();
  let ended: number | undefined;
  const reply = new AnswerText();
  const run = async () => {
    const command = await prepare();
    began = Date.now();
    return withOneShot(spec, command, route, async (submit) => {
      const request = await submit();
      const outcome = await request.follow(
        (events) => events.forEach((event) => event.type === "wire" && reply.add(mergedMessagesOf(event))),
        signal,
      );
      ended = Date.now();
      return outcome;
    });
  };
  const outcome = signal.aborted ? CANCELLED : await run().catch((error) => failed(failureOf(error)));
  return { status: statusOf(outcome), outcome, reply: reply.text, wallMs: (ended ?? Date.now()) - began };
}

function statusOf(outcome: Outcome): Trial["status"] {
  const code = failureOfOutcome(outcome)?.code;
  if (code === "TIMEOUT") return "cancelled";
  if (outcome.permissions?.denied || code?.startsWith("PERMISSION")) return "permission_denied";
  return code ? "error" : outcome.status === "cancelled" ? "cancelled" : "ok";
}
