import { AcpbusError, type Failure, usageError } from "../errors.ts";
import { hostHome, isFarmHome, poolHome, poolOf } from "../homes.ts";
import { nearest } from "../spelling.ts";
import type { HostInfo } from "./host-info.ts";
import { refusalOf, type Wanted } from "./offer.ts";
import { type Heartbeat, type Member, type Presence, serves, SILENCE_MS } from "./presence.ts";

export interface Host extends Pick<HostInfo, "name" | "role" | "state"> {
  home: string;
  lastContact: number;
  presence?: Presence;
}

/** Who is in a farm at one moment. All times are the server's. */
export class Roster {
  readonly hosts: Host[];

  constructor(beats: (Heartbeat & { at: number })[], members: Member[] | undefined, now: number) {
    const heard = new Map(
      beats.map(({ home, at, presence }): [string, Host] => {
        const isUp = now - at < SILENCE_MS && presence.state !== "stopped";
        const state = !isUp ? "offline" : presence.state === "draining" ? "draining" : "online";
        return [home, { home, name: presence.name, state, lastContact: at, presence }];
      }),
    );
    // Where there is a hub, a host cannot name itself.
    this.hosts = members?.map(({ id, role, name, since }) => {
      const home = hostHome(id);
      return { home, state: name ? "joined" : "invited", lastContact: since, ...heard.get(home), name, role };
    }) ?? [...heard.values()];
  }

  /** The home that `--on` names. */
  homeNamed(name: string): string {
    const hosts = this.hosts.filter((host) => host.name === name || host.home === name);
    const pools = this.pools().filter((pool) => pool === name || poolHome(pool) === name);
    // A machine that was set up afresh leaves its old self behind under the same name.
    const homes = [...(hosts.some(isUp) ? hosts.filter(isUp) : hosts).map(({ home }) => home), ...pools.map(poolHome)];
    if (homes.length > 1) throw usageError(`"${name}" is ambiguous.`, `Use --on ${homes.join(" or --on ")}.`);
    if (homes[0]) return homes[0];
    const known = this.names();
    const guess = known.length > 0 && nearest(name, known);
    const hint = `${guess && guess.edits <= 2 ? `Did you mean ${guess.word}? ` : ""}\`acpbus hosts\` lists them.`;
    throw usageError(`The farm has no host or pool named "${name}".`, hint, "HOST_UNKNOWN");
  }

  nameOf(home: string): string {
    const wanted = isFarmHome(home) ? home : hostHome(home);
    return poolOf(home) ?? this.hosts.find((host) => host.home === wanted)?.name ?? home;
  }

  serving(home: string): Host[] {
    return this.hosts.filter((host) => serves(host, home));
  }

  isLive(boot: string): boolean {
    return this.hosts.some((host) => isUp(host) && host.presence!.boot === boot);
  }

  /** The hosts whose offers cover the work. If there are none, it throws their refusal. */
  willing(home: string, wanted: Wanted): Host[] {
    const hosts = this.serving(home);
    const refusals = hosts.map(({ presence }) => refusalOf(this.describe(home), presence?.offer, wanted));
    if (hosts.length === 0) throw new AcpbusError(this.departure(home));
    if (refusals.every(Boolean)) throw new AcpbusError(refusals[0]!);
    return hosts.filter((_, index) => !refusals[index]);
  }

  describe(home: string): string {
    return `${poolOf(home) ? "The pool" : "The host"} ${this.nameOf(home)}`;
  }

  departure(home: string): Failure {
    const message = `${this.describe(home)} is no longer in the farm.`;
    return { code: "RUNTIME", origin: "queue", detailCode: "HOST_UNKNOWN", message, hint: "See `acpbus hosts`." };
  }

  names(): string[] {
    return [...this.hosts.flatMap((host) => host.name ?? []), ...this.pools()];
  }

  pools(): string[] {
    return [...new Set(this.hosts.flatMap(({ presence }) => presence?.offer?.pools ?? []))];
  }
}

export const isUp = ({ state }: Host): boolean => state === "online" || state === "draining";
