import type { Buses } from "../../client/buses.ts";
import type { Work } from "../../model/commands.ts";
import { AcpbusError } from "../../model/errors.ts";
import type { Launch } from "../../model/flow/commands.ts";
import type { SessionOptions } from "../../model/session.ts";
import type { Settings } from "../../model/settings.ts";

/** All that the server may do, fixed when it starts. A tool call only chooses within it. */
export interface Grant {
  buses: Buses;
  cwd: string;
  /** The one host or pool that it works on. */
  on?: string;
  options: SessionOptions;
  settings?: Settings;
  queueLimit: number;
  /** How long a call waits if it does not say. */
  waitSeconds?: number;
  /** The agents of this host that are on offer. */
  agents(): { name: string; installed: boolean }[];
  /** Throws unless that agent is on offer. */
  agent(name: string, on: string | undefined): GrantedAgent;
  /** What a tool call names the agent with this key, if it is on offer. */
  nameOf(key: string, isRemote: boolean): string | undefined;
  requireOneShots(): void;
  /** `agent` is for the steps that name none. */
  flow(file: string, agent: string | undefined): Promise<{ flowPath: string; launch: Launch }>;
}

export interface GrantedAgent {
  key: string;
  /** Called for each request, which makes that a child of the turn that is calling just then. */
  work(): Promise<Omit<Work, "kind">>;
}

export const notGranted = (detailCode: string, message: string, hint: string): AcpbusError =>
  new AcpbusError({ code: "PERMISSION_DENIED", origin: "cli", detailCode, message, hint });

/** Where a call's work runs. Nothing means this host. */
export function hostFor({ on: pinned }: Grant, on: string | undefined): string | undefined {
  if (pinned === undefined || on === undefined || on === pinned) return pinned ?? on;
  throw notGranted("HOST_NOT_GRANTED", `This server works only on ${pinned}.`, "Leave out `on`.");
}
