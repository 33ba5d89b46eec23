import { createHash } from "node:crypto";
import { resolve } from "node:path";
import type { Agents, Ask, Reply, SessionLog, Wanted } from "../../actors/flow/agents.ts";
import { AnswerText } from "../../model/answer-text.ts";
import type { Channel } from "../../model/channel.ts";
import { joinCommandLine } from "../../model/command-line.ts";
import type { Work } from "../../model/commands.ts";
import type { LogRecord } from "../../model/events.ts";
import type { FlowAgent } from "../../model/flow/commands.ts";
import type { FlowSessionBinding } from "../../model/flow/state.ts";
import { isOpen, type SessionState, type WorktreeFate } from "../../model/session.ts";
import { linesOf, mergedMessagesOf } from "../../model/wire.ts";
import { directoryOn } from "../directory.ts";
import { newRequestId, perform, Request } from "../request.ts";
import { checkedPrompt } from "../work.ts";

export interface FlowSession {
  channel: Channel;
  work: Omit<Work, "kind">;
  state(): Promise<SessionState>;
  records(): AsyncIterable<LogRecord> | LogRecord[];
  /** Finds a turn that an earlier supervisor may have sent. */
  attach?(requestId: string): Promise<Request | undefined>;
  close(): Promise<WorktreeFate>;
}

export type NamedAgent = FlowAgent & { name: string; cwd: string; on?: string };

/** Where a run's sessions are: on the bus, or in this process. */
export interface SessionSource {
  resolve(name: string | undefined, on: string | undefined): NamedAgent;
  /** With an `id`, that very session, even if it has been closed. */
  open(
    scope: { agent: NamedAgent; cwd: string; name: string; worktree?: boolean; id?: string },
    signal?: AbortSignal,
  ): Promise<FlowSession>;
  close?(): Promise<void>;
}

const short = (text: string) => createHash("sha256").update(text).digest("hex").slice(0, 8);

/** A run's agent steps, as turns of ordinary sessions. */
export class AgentSteps implements Agents {
  private readonly source: SessionSource;
  /** By `bundleId`. */
  private readonly sessions = new Map<string, Promise<FlowSession>>();

  constructor(source: SessionSource) {
    this.source = source;
  }

  async bind(
    { agent: named, on, cwd: given, handle, worktree, flowName, runId }: Wanted,
    signal: AbortSignal,
  ): Promise<FlowSessionBinding> {
    const agent = this.source.resolve(named, on);
    const cwd = directoryOn(agent.on, resolve(agent.cwd, given ?? "."));
    const agentCommand = agent.argv ? joinCommandLine(agent.argv) : agent.key;
    const key = JSON.stringify([agentCommand, agent.argv ?? null, cwd, handle, ...(agent.on ? [agent.on] : [])]);
    const bundleId = `${handle
      .toLowerCase()
      .replaceAll(/[^a-z0-9]+/g, "-")
      .slice(0, 64)
      .replaceAll(/^-|-$/g, "")}-${short(key)}`;
    const name = `${flowName}-${handle}-${short(key)}-${runId.slice(-8)}`;
    const session = await this.remember(bundleId, () => this.source.open({ agent, cwd, name, worktree }, signal));
    const { spec, acpSessionId = spec.id } = await session.state();
    return {
      key,
      handle,
      bundleId,
      name,
      agentName: agent.name,
      agentCommand,
      agentArgv: agent.argv,
      cwd,
      on: agent.on,
      acpxRecordId: spec.id,
      acpSessionId,
    };
  }

  async ask({ binding, requestId, prompt }: Ask, cancel: AbortSignal): Promise<Reply> {
    const { channel, work, attach } = await this.sessionOf(binding);
    const request = prompt
      ? await Request.submit(channel, { kind: "prompt", prompt: checkedPrompt(prompt), ...work }, requestId)
      : await attach?.(requestId);
    const answer = new AnswerText();
    let messages = 0;
    const outcome = await request?.follow((events) => {
      for (const event of events) {
        if (event.type !== "wire") continue;
        answer.add(mergedMessagesOf(event));
        messages += linesOf(event).length;
      }
    }, cancel);
    return { text: answer.text, messages, outcome };
  }

  async closeSession(binding: FlowSessionBinding): Promise<WorktreeFate> {
    return (await this.sessionOf(binding)).close();
  }

  async retire(binding: FlowSessionBinding): Promise<void> {
    const { channel, state } = await this.sessionOf(binding);
    const now = await state();
    if (!isOpen(now) || !now.owner) return;
    // Another host may be down, and a run's end must not wait for it.
    if (binding.on) await channel.send(newRequestId(channel), { kind: "retire" });
    else await perform(channel, { kind: "retire" });
  }

  async logOf(binding: FlowSessionBinding): Promise<SessionLog> {
    const session = await this.sessionOf(binding);
    return { state: await session.state(), records: session.records() };
  }

  async close(): Promise<void> {
    await this.source.close?.();
  }

  private sessionOf({
    bundleId,
    agentName,
    on,
    cwd,
    name,
    acpxRecordId: id,
  }: FlowSessionBinding): Promise<FlowSession> {
    return this.remember(bundleId, () =>
      this.source.open({ agent: this.source.resolve(agentName, on), cwd, name, id }),
    );
  }

  private remember(bundleId: string, open: () => Promise<FlowSession>): Promise<FlowSession> {
    if (!this.sessions.has(bundleId))
      this.sessions.set(
        bundleId,
        open().catch((error) => (this.sessions.delete(bundleId), Promise.reject(error))),
      );
    return this.sessions.get(bundleId)!;
  }
}
