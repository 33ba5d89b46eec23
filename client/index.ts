export type { ContentBlock } from "@agentclientprotocol/sdk";
export { AcpbusError, type ErrorCode, type Failure } from "../model/errors.ts";
export type { PermissionMode, PermissionPolicy } from "../model/permissions.ts";
export type { RemoteAgent } from "../model/remote-agent.ts";
export type { WatchEvent } from "../model/watch.ts";
export {
  type Client,
  connect,
  type EnsureOptions,
  type EventStream,
  type PromptOptions,
  type Session,
} from "./client.ts";
export type { ConnectOptions, EventsOptions } from "./options.ts";
export type { Elicitation, FormContent } from "../model/elicitation.ts";
export type { Update as SessionUpdate } from "../model/wire.ts";
export type { ElicitationHandler, PermissionHandler, Turn, TurnResult } from "./turn.ts";
export type { BusEvent, EventKind } from "../model/bus-events.ts";
export type { BusSettings } from "../model/farm/outside-bus.ts";
export type { HostInfo } from "../model/farm/host-info.ts";
