import type { HostInfo } from "./farm/host-info.ts";

/** One machine in a supervisor's tree, as `supervisor status` shows it. */
export interface ActorNode {
  id: string;
  machine: string;
  state: string;
  /** For a keeper: how much of its restart budget is used. */
  restarts?: number;
  /** For a keeper: why it last restarted its child. */
  lastError?: string;
  /** For the root of this host's own tree. */
  host?: Required<Pick<HostInfo, "name" | "load">>;
  /** For the root: how it stands with its farm. */
  farm?: string;
  children: ActorNode[];
}
