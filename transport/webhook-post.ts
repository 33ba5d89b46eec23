import { createHmac } from "node:crypto";
import { messageOf } from "../model/errors.ts";
import { PRODUCT } from "../model/product.ts";
import type { Delivery, Webhook } from "../model/webhooks.ts";

/** The Standard Webhooks specification recommends 15 to 30 s. */
const ANSWER_LIMIT_MS = 15_000;

const OVERLOADED = [429, 502, 503, 504];

export interface Rejection {
  reason: string;
  /** It says nothing about this message: the endpoint takes none just now. */
  isDown: boolean;
  retryAfterMs?: number;
}

/** One attempt, signed as the Standard Webhooks specification says. Gives nothing if the endpoint took it. */
export async function postWebhook(
  { url, secret }: Webhook,
  { id, body }: Delivery,
  stop: AbortSignal,
): Promise<Rejection | undefined> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
  const attempt = new AbortController();
  const abort = () => attempt.abort(new Error("it did not answer in time"));
  const timer = setTimeout(abort, ANSWER_LIMIT_MS);
  stop.addEventListener("abort", abort);
  try {
    const response = await fetch(url, {
      method: "POST",
      body,
      // A redirect would send the event to a host that the user has not named.
      redirect: "manual",
      signal: attempt.signal,
      headers: {
        "content-type": "application/json",
        "user-agent": `${PRODUCT.name}/${PRODUCT.version}`,
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": `v1,${signature}`,
      },
    });
    await response.body?.cancel();
    if (response.ok) return undefined;
    return {
      reason: `HTTP ${response.status}`,
      isDown: OVERLOADED.includes(response.status),
      retryAfterMs: Number(response.headers.get("retry-after")) * 1000 || 0,
    };
  } catch (error) {
    return { reason: messageOf((error as Error).cause ?? error), isDown: true };
  } finally {
    clearTimeout(timer);
    stop.removeEventListener("abort", abort);
  }
}
