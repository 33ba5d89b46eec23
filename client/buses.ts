import { existsSync } from "node:fs";
import { messageOf, usageError } from "../model/errors.ts";
import type { OutsideBus } from "../model/farm/outside-bus.ts";
import { type Farm, readMembership } from "../transport/farm/membership.ts";
import { type Home, homeAt, machineName } from "../transport/system/home.ts";
import type { BusSession } from "./bus-session.ts";
import type { Connection } from "./connection.ts";
import type { FarmConnection } from "./farm/connection.ts";
import { LocalConnection } from "./local-connection.ts";
import type { ConnectOptions } from "./options.ts";
import { type LocalScope, sessionById, Sessions } from "./sessions.ts";

/** The buses that a client can reach: its host's own, and its farm's. Each is connected when it is first needed. */
export class Buses {
  readonly state: Home;
  private readonly options: Omit<ConnectOptions, "bus">;
  private readonly outside?: OutsideBus;
  private ownConnection?: Promise<LocalConnection>;
  private farmConnection?: Promise<FarmConnection>;

  constructor(options: Omit<ConnectOptions, "bus">, outside?: OutsideBus) {
    [this.options, this.outside, this.state] = [options, outside, homeAt(options.home)];
  }

  get membership(): Farm | undefined {
    return this.outside ? { kind: "outside", name: machineName(), bus: this.outside } : readMembership(this.state);
  }

  /** Starts the supervisor if need be. */
  local(): Promise<LocalConnection> {
    this.ownConnection ??= LocalConnection.open(this.options);
    this.ownConnection.catch(() => (this.ownConnection = undefined));
    return this.ownConnection;
  }

  farm(): Promise<FarmConnection> {
    this.farmConnection ??= this.openFarm();
    this.farmConnection.catch(() => (this.farmConnection = undefined));
    return this.farmConnection;
  }

  /**
   * Where a scope's session may be. With `on`, that host or pool. Without, this host: on its own bus, and on an outside
   * one. Where nothing was ever stored, nothing needs to be started to say so.
   */
  async *homes(on?: string): AsyncGenerator<Sessions> {
    if (on === undefined && existsSync(this.state.store)) yield await this.localSessions();
    if (on !== undefined || this.outside) yield await this.farmSessions(on);
  }

  /** Where the scope's session is, or a new one belongs. */
  async sessions(on?: string, scope?: LocalScope): Promise<Sessions> {
    if (on === undefined && !this.outside) return this.localSessions();
    // A session from before the outside bus was chosen stays where it is.
    const local = on === undefined && scope && existsSync(this.state.store) && (await this.localSessions());
    return local && (await local.nearest(scope)) ? local : this.farmSessions(on);
  }

  /** Every bus that may hold sessions. With `onUnreachable`, a farm that does not answer is left out. */
  async all(onUnreachable?: (message: string) => void): Promise<Connection[]> {
    const { membership } = this;
    if (membership?.kind === "hub") return [await this.farm()];
    const own = existsSync(this.state.store) ? [await this.local()] : [];
    try {
      return membership ? [...own, await this.farm()] : own;
    } catch (error) {
      if (!onUnreachable || own.length === 0) throw error;
      onUnreachable(`the farm's sessions are left out: ${messageOf(error)}`);
      return own;
    }
  }

  async byId(sessionId: string): Promise<BusSession | undefined> {
    const own = existsSync(this.state.store) ? await sessionById(await this.local(), sessionId) : undefined;
    if (own || !this.membership) return own;
    return sessionById(await this.farm(), sessionId, { anyHome: true });
  }

  async close(): Promise<void> {
    for (const opening of [this.farmConnection, this.ownConnection])
      await opening?.then(
        (connection) => connection.close(),
        () => {},
      );
  }

  private async localSessions(): Promise<Sessions> {
    const connection = await this.local();
    return new Sessions(connection, { home: connection.record.host, remote: false });
  }

  private async farmSessions(on: string | undefined): Promise<Sessions> {
    const farm = await this.farm();
    if (on === undefined) return new Sessions(farm, { home: await farm.attach(), remote: false });
    await farm.refresh();
    return new Sessions(farm, { home: farm.roster.homeNamed(on), remote: true });
  }

  private async openFarm(): Promise<FarmConnection> {
    const { membership, state, options } = this;
    if (!membership)
      throw usageError(
        "This host is not in a farm.",
        "Run `acpbus farm init` or `acpbus farm join`, or name a bus with --bus.",
        "NO_FARM",
      );
    const { FarmConnection } = await import("./farm/connection.ts");
    return FarmConnection.open(membership, {
      state,
      progress: options.onProgress ?? (() => {}),
      local: () => this.local(),
    });
  }
}
