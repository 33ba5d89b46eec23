import type { Channel } from "../../model/channel.ts";
import type { RunOptions, Work } from "../../model/commands.ts";
import type { Permissions } from "../../model/permissions.ts";
import type { SessionState } from "../../model/session.ts";
import type { TokenUsage } from "../../model/usage.ts";
import type { AcpPermissionHandler } from "./types.ts";

/** What the runtime's calls need of a session, whether it is in this process or on the bus. */
export interface RuntimeSession {
  channel: Channel;
  /** The handler for turns that bring none, as of the last `work`. */
  permissionHandler?(): AcpPermissionHandler | undefined;
  state(): Promise<SessionState>;
  usageByRequest(): Promise<Record<string, TokenUsage>>;
  work(extra?: Pick<RunOptions, "timeoutMs"> & Pick<Permissions, "asks">): Promise<Omit<Work, "kind">>;
  cancelCurrent(): Promise<unknown>;
  /** Has `check` run when the request leaves the queue. If it throws, the request fails. */
  guard?(requestId: string, check: () => void): void;
  afterRequest?(kind: Work["kind"]): Promise<void>;
}

export type SessionView = Pick<RuntimeSession, "state" | "usageByRequest" | "cancelCurrent">;
