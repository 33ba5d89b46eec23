export type { ContentBlock, SessionUpdate } from "@agentclientprotocol/sdk";
export { AcpbusError, type ErrorCode, type Failure } from "../model/errors.ts";
export type { PermissionMode, PermissionPolicy } from "../model/permissions.ts";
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
export type { PermissionHandler, Turn, TurnResult } from "./turn.ts";
export type { BusEvent, EventKind } from "../model/bus-events.ts";
export type { BusSettings } from "../model/farm/outside-bus.ts";
export type { HostInfo } from "../model/farm/host-info.ts";
