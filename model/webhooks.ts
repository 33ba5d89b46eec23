import type { BusEvent, EventKind } from "./bus-events.ts";

/** The kinds of event behind each type of webhook. */
const KINDS = {
  "turn.ended": ["turn_result"],
  "approval.needed": ["permission_asked"],
  "flow.ended": ["flow_result"],
} satisfies Record<string, EventKind[]>;

export type WebhookType = keyof typeof KINDS;
export const WEBHOOK_TYPES = Object.keys(KINDS) as [WebhookType, ...WebhookType[]];

export interface Webhook {
  url: string;
  /** `whsec_`, then the key in base64. */
  secret: string;
  events?: WebhookType[];
}

/** One message, until its endpoint has taken it. */
export interface Delivery {
  id: string;
  body: string;
  attempts: number;
  notBefore: number;
}

const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 600_000;

export const kindsFor = ({ events = WEBHOOK_TYPES }: Webhook): EventKind[] => events.flatMap((type) => KINDS[type]);

export function deliveryOf(event: BusEvent): Delivery {
  const { cursor: _, type: kind, ...data } = event;
  const type = WEBHOOK_TYPES.find((candidate) => (KINDS[candidate] as EventKind[]).includes(kind));
  return {
    id: `msg_${data.eventId}`,
    body: JSON.stringify({ type, timestamp: data.at, data }),
    attempts: 0,
    notBefore: 0,
  };
}

/** `jitter` is between 0 and 1. `askedMs` is the endpoint's Retry-After. */
export function pauseAfter(failures: number, jitter: number, askedMs = 0): number {
  return Math.min(LONGEST_PAUSE_MS, Math.max(askedMs, FIRST_PAUSE_MS * 2 ** (failures - 1) * (1 + jitter / 4)));
}
