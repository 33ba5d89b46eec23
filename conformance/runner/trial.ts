import { pathToFileURL } from "node:url";
import type { AuthMethod } from "@agentclientprotocol/sdk";
import { PRODUCT } from "../../model/product.ts";
import { objectsIn, type RpcMessage, updateOf } from "../../model/wire.ts";
import type { Case, CasePermissionMode, Protocol } from "../format.ts";
import type { AgentUnderTest } from "./agent.ts";
import { Client } from "./client.ts";
import { type Call, Connection, type Reply } from "./connection.ts";
import { CaseFailure, CaseSkipped, Traffic } from "./traffic.ts";
import { at, matches, Saved, show } from "./values.ts";

const REQUEST_MS = 10_000;
const TURN_MS = 30_000;
const UNSUPPORTED_VERSION = -32022;

const INITIALIZE = {
  1: {
    protocolVersion: 1,
    clientCapabilities: { fs: { readTextFile: true, writeTextFile: true }, terminal: false },
    clientInfo: PRODUCT,
  },
  2: { protocolVersion: 2, capabilities: {}, info: PRODUCT },
};

export interface Conditions {
  agent: AgentUnderTest;
  permissionMode: CasePermissionMode;
  startupMs: number;
  signal: AbortSignal;
}

/** A call's answer, and the stretch of the traffic that it took. */
export interface Exchange extends Reply {
  method: string;
  start: number;
  end: number;
}

export interface UpdateFilter {
  from?: string;
  kinds?: string[];
  match?: unknown;
}

/** One case's dealings with the agent. */
export class Trial {
  readonly traffic = new Traffic();
  readonly saved = new Saved();
  readonly background = new Map<string, Call & { sessionId: unknown }>();
  readonly exchanges = new Map<string, Exchange>();
  readonly protocol: Protocol;
  readonly requestMs: number;
  readonly turnMs: number;
  readonly client: Client;
  readonly conditions: Conditions;
  connection!: Connection;

  constructor({ protocol = 1, timeouts, permission_mode }: Case, cwd: string, conditions: Conditions) {
    this.protocol = protocol;
    this.conditions = conditions;
    this.requestMs = timeouts?.request_timeout_ms ?? REQUEST_MS;
    this.turnMs = timeouts?.update_timeout_ms ?? TURN_MS;
    this.client = new Client(cwd, permission_mode ?? conditions.permissionMode, protocol);
    this.saved.set("cwd", cwd);
    this.saved.set("cwd_url", pathToFileURL(cwd).href);
  }

  /** Starts a process, and gives its answer to `initialize`. */
  async start(): Promise<unknown> {
    const { agent, startupMs, signal } = this.conditions;
    this.connection = new Connection(await agent.start(), this.traffic, (request) => this.client.serve(request));
    signal.throwIfAborted();
    const exchange = await this.ask("initialize", INITIALIZE[this.protocol], startupMs);
    const version = at(exchange.result, "protocolVersion");
    if (this.protocol === 2 && version === 1) throw new CaseSkipped("the agent answers with ACP version 1");
    if (this.protocol === 1 && (version === 2 || exchange.error?.code === UNSUPPORTED_VERSION))
      throw new CaseFailure("the agent does not speak ACP version 1; test it with `--protocol 2`");
    const handshake = resultOf(exchange);
    if (typeof version === "number" && version !== this.protocol)
      throw new CaseFailure(`the agent answers version ${this.protocol} with version ${version}`);
    this.saved.set("initialize", handshake);
    await this.logIn(handshake);
    return handshake;
  }

  ask(method: string, params: unknown, limitMs = this.requestMs): Promise<Exchange> {
    return this.answerTo(this.connection.request(method, params), limitMs);
  }

  async answerTo({ id, method, start }: Call, limitMs: number): Promise<Exchange> {
    const isAnswer = (message: RpcMessage) => message.method === undefined && message.id === id;
    const end = await this.traffic.find(`answer to ${method}`, start, limitMs, isAnswer);
    const { result, error } = this.traffic.entries[end]!.message!;
    return { method, start, end, result, error: error ?? undefined };
  }

  /** In v2 the answer only confirms the prompt. The turn ends at idle, whose stop reason joins the result. */
  async endOfTurn(call: Call, sessionId: unknown): Promise<Exchange> {
    const exchange = await this.answerTo(call, this.turnMs);
    if (this.protocol === 1 || exchange.error) return exchange;
    let hasBegun = false;
    const idle = await this.traffic.find("idle state after a running one", call.start, this.turnMs, (message) => {
      if (at(message, "params.sessionId") !== sessionId) return false;
      if (at(updateOf(message), "sessionUpdate") !== "state_update") return false;
      const state = at(updateOf(message), "state");
      hasBegun ||= state === "running" || state === "requires_action";
      return hasBegun && state === "idle";
    });
    const stopReason = at(this.traffic.entries[idle]!.message, "params.update.stopReason");
    return { ...exchange, end: Math.max(exchange.end, idle + 1), result: { ...Object(exchange.result), stopReason } };
  }

  /** The `session/update` notifications that pass the filter. */
  updates(filter: UpdateFilter): RpcMessage[] {
    const during = filter.from === undefined ? undefined : this.exchanges.get(filter.from);
    if (filter.from !== undefined && !during) throw new CaseFailure(`the case has saved no answer as "${filter.from}"`);
    return this.traffic.messages("agent", during?.start, during?.end).filter(this.updateTest(filter));
  }

  updateTest({ kinds, match = {} }: UpdateFilter): (message: RpcMessage) => boolean {
    const pattern = this.saved.resolve(match);
    return (message) => {
      const update = updateOf(message);
      return update !== undefined && (kinds?.includes(update.sessionUpdate) ?? true) && matches(update, pattern);
    };
  }

  /** Gives the agent a moment to exit by itself, and leaves nothing of it. */
  async stop(graceMs: number): Promise<void> {
    await this.connection?.closeStdin(graceMs);
    await this.connection?.kill();
  }

  private async logIn(handshake: unknown): Promise<void> {
    const offered = objectsIn(at(handshake, "authMethods"))
      .map((method) => ({ ...method, id: method.id ?? method.methodId }))
      .filter(({ id }) => typeof id === "string") as AuthMethod[];
    const name = at(handshake, this.protocol === 1 ? "agentInfo.name" : "info.name");
    const methodId = this.conditions.agent.authMethod(offered, typeof name === "string" ? name : undefined);
    if (methodId === undefined) return;
    const method = this.protocol === 1 ? "authenticate" : "auth/login";
    resultOf(await this.ask(method, { methodId }, this.conditions.startupMs));
  }
}

export function resultOf({ method, result, error }: Exchange): unknown {
  if (error) throw new CaseFailure(`${method} failed: ${show(error)}`);
  return result;
}
