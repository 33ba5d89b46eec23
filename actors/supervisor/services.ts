import { createHash } from "node:crypto";
import { once } from "node:events";
import type { Server } from "node:http";
import type { Service } from "../../machines/root.ts";
import { type Failure, messageOf, runtimeError } from "../../model/errors.ts";
import { formatEndpoint } from "../../model/farm/names.ts";
import { isSameBus } from "../../model/farm/outside-bus.ts";
import { isFarmHome } from "../../model/homes.ts";
import type { Farm } from "../../transport/farm/membership.ts";
import type { HubOffice } from "../farm/hub.ts";
import type { EmbeddedServer } from "./embedded-server.ts";
import type { Host } from "./host.ts";
import type { Owners } from "./owners.ts";
import type { HostSettings, Loan } from "./settings.ts";

const digest = (...values: unknown[]) => createHash("sha256").update(JSON.stringify(values)).digest("hex").slice(0, 16);

const busOf = ({ farm }: HostSettings) => (farm?.kind === "outside" ? farm.bus : undefined);

const isMember = (id: string) => id.startsWith("member-");

/** What makes it another farm, or another way to reach it. */
const identityOf = (farm?: Farm) =>
  farm?.kind === "hub" ? [farm.kind, farm.certificate] : { ...farm, name: undefined };

/** Keeps what runs beside the sessions in step with the settings: the farm, webhooks, spare agents and metrics. */
export class Services {
  /** Why this host does not serve its farm. */
  farmFailure?: Failure;
  private readonly host: Host;
  private readonly owners: Owners;
  private readonly server: EmbeddedServer;
  private readonly load: (loan: Loan) => Promise<HostSettings>;
  private readonly running = new Set<string>();
  private loan: Loan = {};
  private last: Promise<unknown> = Promise.resolve();
  private link?: { offerChanged(): void };
  private hub?: HubOffice;
  private exporter?: { address: string; server: Server };

  constructor(host: Host, owners: Owners, server: EmbeddedServer, load: Services["load"]) {
    [this.host, this.owners, this.server, this.load] = [host, owners, server, load];
  }

  get farmState(): string | undefined {
    if (!this.servesFarm) return this.farmFailure?.message;
    return this.host.metrics.farmConnected ? "connected" : "not connected";
  }

  /** Settings that cannot be read leave the last ones in force. */
  reload(loan: Loan = {}): Promise<void> {
    return this.inTurn(async () => {
      const before = this.host.settings;
      const isServed = isSameBus(busOf(before), loan.bus) && this.servesFarm;
      if (isServed && !loan.env) return;
      let wanted = { ...this.loan, ...loan, ...(isServed && { bus: this.loan.bus }) };
      let settings = await this.load(wanted);
      // What a command lent must not keep the host on a bus that the config has left.
      if (!loan.bus && digest(settings.ownBus) !== digest(before.ownBus))
        settings = await this.load((wanted = { ...wanted, bus: undefined }));
      const isTaken = !isSameBus(busOf(settings), loan.bus) || (!isServed && this.host.owned.some(isFarmHome));
      if (loan.bus && isTaken) {
        const hint = "With this bus, name a host with --on, or use another ACPBUS_HOME.";
        throw runtimeError("BUS_CONFLICT", "This host's supervisor serves another farm or bus.", hint);
      }
      [this.loan, this.host.settings] = [wanted, settings];
      await this.apply();
      if (digest(before.offered?.offer) !== digest(settings.offered?.offer)) this.link?.offerChanged();
    });
  }

  start(): Promise<void> {
    return this.inTurn(() => this.apply());
  }

  /** Runs it on the hub's office, after whatever change is under way. */
  asHub<T>(act: (hub: HubOffice) => Promise<T>): Promise<T> {
    return this.inTurn(async () => {
      if (this.hub) return act(this.hub);
      throw runtimeError(
        "NOT_A_HUB",
        "This host is not the hub of a farm.",
        "Run this on the hub, or start a farm with `acpbus farm init`.",
      );
    });
  }

  ended(id: string, failure?: Failure): void {
    this.running.delete(id);
    if (failure) this.host.log.error({ service: id, failure }, failure.message);
    if (isMember(id)) this.farmFailure = failure;
  }

  async close(): Promise<void> {
    this.exporter?.server.close();
    await this.host.spares.keep(undefined);
  }

  private get servesFarm(): boolean {
    return [...this.running].some(isMember);
  }

  private inTurn<T>(change: () => Promise<T>): Promise<T> {
    const done = this.last.then(change);
    this.last = Promise.allSettled([done]);
    return done;
  }

  private async apply(): Promise<void> {
    const { host } = this;
    const { farm, offered, webhooks, metrics, slots } = host.settings;
    const isNeeded = farm?.kind === "hub" || (farm?.kind === "member" && farm.role === "worker");
    host.send({ type: "pin", stays: Boolean(isNeeded || offered || metrics || webhooks.length > 0) });
    host.slots.resize(slots);
    const wanted = await this.wanted();
    const unwanted = [...this.running].filter((id) => !wanted.has(id));
    for (const id of unwanted) host.send({ type: "stopService", id });
    await host.until(({ services }) => unwanted.every((id) => !services.has(id)));
    if (!host.takesWork) return;
    await this.openBus();
    for (const [id, service] of wanted) {
      if (this.running.has(id)) continue;
      this.running.add(id);
      if (service.kind === "member") this.farmFailure = undefined;
      host.send({ type: "startService", id, service });
    }
    if (!farm) this.farmFailure = undefined;
    await host.spares.keep(farm && offered);
    await this.exportMetrics();
  }

  private async wanted(): Promise<Map<string, Service>> {
    const { host, owners } = this;
    const { farm, webhooks } = host.settings;
    const wanted = new Map<string, Service>();
    if (farm && !(farm.kind === "member" && farm.role === "subscriber")) {
      const { FarmLink } = await import("../farm/link.ts");
      const newLife = () => (this.link = new FarmLink(host, owners, farm)).life();
      wanted.set(`member-${digest(identityOf(farm))}`, { kind: "member", newLife });
    }
    for (const webhook of webhooks) {
      const { WebhookSender } = await import("./webhook-sender.ts");
      const newLife = () => new WebhookSender(host, webhook, digest(webhook.url)).life();
      wanted.set(`webhook-${digest(webhook, identityOf(farm))}`, { kind: "webhook", newLife });
    }
    return wanted;
  }

  /** Opens the embedded bus to a farm, or closes it. */
  private async openBus(): Promise<void> {
    const { host, server } = this;
    if (server.isStale) await server.restart(() => host.send({ type: "restartBus" }));
    this.hub?.close();
    this.hub = server.isHub
      ? new (await import("../farm/hub.ts")).HubOffice(host, server, (act) => this.asHub(act))
      : undefined;
    await this.hub?.publish();
  }

  private async exportMetrics(): Promise<void> {
    const { metrics } = this.host.settings;
    const address = metrics && formatEndpoint(metrics);
    if (address === this.exporter?.address) return;
    this.exporter?.server.close();
    this.exporter = undefined;
    if (!metrics) return;
    const server = (await import("./metrics-server.ts")).metricsServer(this.host).listen(metrics);
    await once(server, "listening").catch((error) => {
      throw runtimeError(
        "LISTEN_FAILED",
        `Metrics cannot be served: ${messageOf(error)}`,
        "Choose another address for `metrics` in the config.",
      );
    });
    this.exporter = { address: address!, server };
  }
}
