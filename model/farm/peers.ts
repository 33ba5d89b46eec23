import type { Owner } from "../events.ts";
import { sessionKey } from "../homes.ts";
import type { SessionState } from "../session.ts";
import { refusalOf } from "./offer.ts";
import { type Heartbeat, HEARTBEAT_MS, type Presence, serves, SILENCE_MS } from "./presence.ts";

type Peer = Heartbeat & { stillMs: number };

/** Past this, our own heartbeats were failing too, and the others' silence says nothing about them. */
const OWN_GAP_MS = 3 * HEARTBEAT_MS;

/** The hosts of a farm as one pool member sees them. No clock of another host is trusted. */
export class Peers {
  private readonly peers = new Map<string, Peer>();

  /** Gives the sessions that the host has let go since its last heartbeat. */
  observe(beat: Heartbeat): string[] {
    const last = this.peers.get(beat.home);
    if (last && last.revision >= beat.revision) return [];
    this.peers.set(beat.home, { ...beat, stillMs: 0 });
    const kept = new Set(beat.presence.owns);
    return last?.presence.owns.filter((key) => !kept.has(key)) ?? [];
  }

  forget(home: string): void {
    this.peers.delete(home);
  }

  /** Call it for each of our own heartbeats that succeeds. Gives the sessions of the hosts that are now dead. */
  tick(elapsedMs: number): string[] {
    const orphans: string[] = [];
    for (const peer of this.peers.values()) {
      if (!isLive(peer)) continue;
      peer.stillMs = elapsedMs > OWN_GAP_MS ? 0 : peer.stillMs + elapsedMs;
      if (!isLive(peer)) orphans.push(...peer.presence.owns);
    }
    return orphans;
  }

  isOwnedElsewhere(key: string, self: string): boolean {
    return [...this.peers.values()].some((peer) => peer.home !== self && holds(peer, key));
  }

  /** Whether the owner that the log names is still there. A host lists a session before it claims it. */
  isHeldBy({ host, boot }: Owner, key: string): boolean {
    const peer = this.peers.get(host);
    return peer !== undefined && peer.presence.boot === boot && holds(peer, key);
  }

  /** The hosts that should take a session, best first. If no offer covers it, any of them may, to refuse it. */
  candidatesFor({ spec, lastHost }: SessionState): string[] {
    const members = [...this.peers.values()].filter((peer) => serves(peer, spec.home));
    const willing = members.filter(({ presence }) => !refusalOf("", presence.offer, spec));
    const score = ({ home, presence: { load } }: Peer) => [
      // The agent's own history is surest to be where it last ran.
      Number(!(home === lastHost && hasRoom(load))),
      Math.min(1, load.agents / load.slots),
      (load.agents - load.idle) / load.slots,
      scramble(`${home}${sessionKey(spec)}`),
    ];
    return (willing.length > 0 ? willing : members)
      .filter((peer) => isLive(peer) && peer.presence.state === "serving")
      .map((peer) => ({ home: peer.home, score: score(peer) }))
      .sort((a, b) => a.score.map((part, index) => part - b.score[index]!).find(Boolean) ?? 0)
      .map(({ home }) => home);
  }
}

const isLive = ({ stillMs, presence }: Peer) => stillMs < SILENCE_MS && presence.state !== "stopped";
const holds = (peer: Peer, key: string) => isLive(peer) && peer.presence.owns.includes(key);
const hasRoom = ({ agents, idle, slots }: Presence["load"]) => agents - idle < slots;

/** Breaks ties the same way on every host, and another way for each session. */
function scramble(text: string): number {
  let hash = 0;
  for (const character of text) hash = Math.imul(hash ^ character.charCodeAt(0), 16_777_619);
  return hash;
}
