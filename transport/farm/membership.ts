import { rmSync } from "node:fs";
import type { Invite } from "../../model/farm/invite.ts";
import type { Role } from "../../model/farm/names.ts";
import type { OutsideBus } from "../../model/farm/outside-bus.ts";
import type { Member } from "../../model/farm/presence.ts";
import { type Home, makePrivateDirectory, readOwnJson, writePrivateFile } from "../system/home.ts";

/** This host's embedded bus is the farm's. */
export interface Hub {
  kind: "hub";
  name: string;
  listen: string;
  /** Where the others reach it. */
  address: string;
  certificate: string;
  key: string;
  /** `machine` stands for the one that used the invite. */
  members: (Member & { role: Role; secret: string; machine?: string })[];
}

export type Joined = { kind: "member"; name: string } & Invite;

export type Outside = { kind: "outside"; name: string; bus: OutsideBus };

export type Farm = Hub | Joined | Outside;

/** An outside bus comes from flags and config, so it is never saved here. */
export const readMembership = (home: Home) => readOwnJson<Hub | Joined>(home.farm);

export function readHub(home: Home): Hub | undefined {
  const farm = readMembership(home);
  return farm?.kind === "hub" ? farm : undefined;
}

export function saveMembership(home: Home, farm: Hub | Joined): void {
  makePrivateDirectory(home.root);
  writePrivateFile(home.farm, JSON.stringify({ v: 1, ...farm }), { durable: true });
}

export const dropMembership = (home: Home): void => rmSync(home.farm, { force: true });

/** Names a bus in cursors, the same way on every host. */
export const busIdOf = (farm: Joined | Outside): string => (farm.kind === "member" ? embeddedBusId(farm.hub) : "bus");

export const embeddedBusId = (hostId: string): string => hostId.slice(0, 8);
