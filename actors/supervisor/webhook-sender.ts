import type { Life } from "../../machines/keeper.ts";
import type { CollectEvent, Due, Sent, WebhookInput, WebhookPort } from "../../machines/webhook.ts";
import { afterRecord, type Positions } from "../../model/bus-events.ts";
import { failureOf } from "../../model/errors.ts";
import { type Delivery, deliveryOf, kindsFor, pauseAfter, type Webhook } from "../../model/webhooks.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import { endOfLog, EventReader } from "../../transport/bus/event-reader.ts";
import { EVERY_SESSION, MessageFollower } from "../../transport/bus/follow.ts";
import { Outbox } from "../../transport/bus/outbox.ts";
import { farmBus } from "../../transport/farm/farm-bus.ts";
import { busIdOf, embeddedBusId } from "../../transport/farm/membership.ts";
import { postWebhook } from "../../transport/webhook-post.ts";
import type { Host } from "./host.ts";

/** After a crash, up to this much of the log is read again, and its messages are sent again under the same ids. */
const SAVE_DELAY_MS = 200;

/** One webhook's effects. Its messages are stored before they are sent, so neither a restart nor `prune` loses one. */
export class WebhookSender implements WebhookPort {
  private readonly host: Host;
  private readonly webhook: Webhook;
  private readonly outbox: Outbox;
  private readonly over = new AbortController();
  private readonly buses = new Map<string, Bus>();
  private positions: Positions = {};
  private saving?: NodeJS.Timeout;
  /** How far this pass over the outbox has come, and the earliest time of what it has passed over. */
  private pass = { seq: 0, dueAt: Infinity };

  constructor(host: Host, webhook: Webhook, name: string) {
    [this.host, this.webhook, this.outbox] = [host, webhook, new Outbox(host.bus, name)];
    this.buses.set(embeddedBusId(host.id), host.bus);
    const { farm } = host.settings;
    if (farm && farm.kind !== "hub") this.buses.set(busIdOf(farm), farmBus(farm, { patienceMs: Infinity }));
  }

  life(): Life<WebhookInput> {
    const size = () => this.outbox.size();
    this.host.metrics.outboxes.add(size);
    return {
      input: { port: this },
      release: async () => {
        this.over.abort();
        this.host.metrics.outboxes.delete(size);
        for (const bus of this.buses.values()) if (bus !== this.host.bus) await bus.close();
        if (this.saving) await Promise.race([this.save(), this.host.bus.flush()]);
      },
    };
  }

  collect = (listener: (event: CollectEvent) => void): (() => void) => {
    const followAll = async () => {
      this.positions = await this.outbox.positions();
      await Promise.all([...this.buses].map(([id, bus]) => this.follow(id, bus, () => listener({ type: "stored" }))));
    };
    followAll().catch((error) => this.over.signal.aborted || listener({ type: "broken", error }));
    return () => this.over.abort();
  };

  async due(count: number): Promise<Due> {
    if (this.pass.dueAt <= Date.now()) this.pass = { seq: 0, dueAt: Infinity };
    const { pass } = this;
    const deliveries: Delivery[] = [];
    for await (const stored of this.outbox.after(pass.seq)) {
      pass.seq = stored.seq;
      if (stored.notBefore > Date.now()) pass.dueAt = Math.min(pass.dueAt, stored.notBefore);
      else if (deliveries.push(stored) === count) break;
    }
    return { deliveries, waitMs: pass.dueAt === Infinity ? undefined : Math.max(0, pass.dueAt - Date.now()) };
  }

  async send(deliveries: Delivery[]): Promise<Sent> {
    const { log, metrics } = this.host;
    const sent = { isUp: false, retryAfterMs: 0 };
    const attempt = async (delivery: Delivery) => {
      const rejection = await postWebhook(this.webhook, delivery, this.over.signal);
      if (this.over.signal.aborted) return;
      metrics.webhooks[rejection ? "failed" : "delivered"]++;
      sent.isUp ||= !rejection?.isDown;
      if (!rejection) return this.outbox.remove(delivery.id);
      const attempts = delivery.attempts + 1;
      sent.retryAfterMs = Math.max(sent.retryAfterMs, rejection.retryAfterMs ?? 0);
      // A URL's path and query often hold a secret.
      log.warn(
        { webhook: new URL(this.webhook.url).origin, id: delivery.id, attempts },
        `not delivered: ${rejection.reason}`,
      );
      const notBefore = Date.now() + pauseAfter(attempts, Math.random(), rejection.retryAfterMs);
      return this.outbox.put({ ...delivery, attempts, notBefore });
    };
    await Promise.all(deliveries.map(attempt));
    return sent;
  }

  private async follow(id: string, bus: Bus, onStored: () => void): Promise<void> {
    try {
      const saved = this.positions[id]?.[0];
      const end = await endOfLog(bus, saved);
      // A place past the end is from a store that has been replaced.
      this.positions[id] = afterRecord(saved === undefined ? end : saved > end ? 0 : saved);
      await this.save();
      const reader = new EventReader(bus, { kinds: kindsFor(this.webhook) });
      const follower = new MessageFollower(bus, EVERY_SESSION, this.positions[id][0]);
      this.over.signal.addEventListener("abort", () => follower.close());
      if (this.over.signal.aborted) follower.close();
      for await (const page of follower) {
        const found = [];
        for (const message of page) found.push(...(await reader.read(message)));
        await Promise.all(found.map(({ event }) => this.outbox.put(deliveryOf(event))));
        if (found.length > 0) onStored();
        this.positions[id] = afterRecord(page.at(-1)?.seq ?? this.positions[id][0]);
        this.saving ??= setTimeout(() => this.save().catch(this.host.onError), SAVE_DELAY_MS);
      }
    } catch (error) {
      // A farm that turns this host away must not stop the messages of its own sessions.
      if (bus === this.host.bus) throw error;
      if (!this.over.signal.aborted)
        this.host.log.error({ failure: failureOf(error) }, "a webhook cannot follow the farm");
    }
  }

  private save(): Promise<void> {
    clearTimeout(this.saving);
    this.saving = undefined;
    return this.outbox.savePositions(this.positions);
  }
}
