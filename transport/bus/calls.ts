// Requests with one answer: from this host's commands to its supervisor, and from a member to its hub.
import type { Msg } from "@nats-io/transport-node";
import { AcpbusError, type Failure, failureOf } from "../../model/errors.ts";
import type { Bus } from "./bus.ts";
import { decode, encode, isOurs } from "./codec.ts";

const CALL_LIMIT_MS = 20_000;

/** It may be carried out twice. */
export async function call<Answer>(bus: Bus, subject: string, request: object): Promise<Answer> {
  const reply = await bus.retry(({ nats }) => nats.request(subject, encode(request), { timeout: CALL_LIMIT_MS }));
  const { failure, answer } = decode<{ failure?: Failure; answer: Answer }>(reply.data);
  if (failure) throw new AcpbusError(failure);
  return answer;
}

export async function answerCall<Request>(message: Msg, handle: (request: Request) => unknown): Promise<void> {
  if (!isOurs(message.data)) return;
  const reply = await (async () => handle(decode<Request>(message.data)))().then(
    (answer) => ({ answer }),
    (error) => ({ failure: failureOf(error) }),
  );
  try {
    message.respond(encode(reply));
  } catch {
    // The connection went meanwhile, as when the request restarted the server. The caller asks again.
  }
}
