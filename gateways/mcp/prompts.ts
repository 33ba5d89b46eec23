import type { BusSession } from "../../client/bus-session.ts";
import { type Route, withOneShot } from "../../client/one-shot.ts";
import { newRequestId, Request } from "../../client/request.ts";
import { checkedPrompt } from "../../client/work.ts";
import type { Work } from "../../model/commands.ts";
import { isRestricted } from "../../model/rules/binding.ts";
import { isWithin } from "../../model/rules/place.ts";
import { isOpen } from "../../model/session.ts";
import { type Grant, type GrantedAgent, notGranted } from "./grant.ts";
import { type Address, placeOf } from "./sessions.ts";
import { OneShotJob, TurnJob } from "./turn-job.ts";

export interface Prompt extends Address {
  text: string;
}

/** Sends prompts to named sessions, making each if need be. */
export class SessionPrompts {
  private readonly grant: Grant;
  /** For each session, the last prompt on its way to the queue. Calls that overlap keep their order. */
  private readonly sending = new Map<string, Promise<unknown>>();
  private readonly known = new Map<string, BusSession>();

  constructor(grant: Grant) {
    this.grant = grant;
  }

  submit(prompt: Prompt, signal: AbortSignal): Promise<TurnJob> {
    return this.inOrder(prompt, signal, async (session, work) => new TurnJob(await Request.submit(session, work)));
  }

  /** For a caller that does not wait. Gives the request's id. */
  send(prompt: Prompt, signal: AbortSignal): Promise<string> {
    return this.inOrder(prompt, signal, async (session, work) => {
      const requestId = newRequestId(session);
      await session.send(requestId, work);
      return requestId;
    });
  }

  private inOrder<T>(
    prompt: Prompt,
    signal: AbortSignal,
    store: (session: BusSession, work: Work) => Promise<T>,
  ): Promise<T> {
    const { grant, sending } = this;
    const { on, agent, scope } = placeOf(grant, prompt);
    const key = JSON.stringify([on, scope]);
    const open = async () => {
      const sessions = await grant.buses.sessions(on, scope);
      const opening = { options: grant.options, settings: grant.settings, work: agent.work, signal };
      // With settings, `ensure` would wait behind a running turn. The prompt carries them anyway.
      const session = (await sessions.open(scope)) ?? (await sessions.ensure(scope, opening)).session;
      this.known.set(key, session);
      return session;
    };
    const send = async () => {
      const work = await workOf(grant, agent, prompt.text);
      const session = (await this.stillOpen(key, scope.name)) ?? (await open());
      requireWithin(grant, session, work);
      session.queueLimit = grant.queueLimit;
      signal.throwIfAborted();
      return store(session, work);
    };
    const sent = sending.get(key)?.then(send) ?? send();
    const over: Promise<unknown> = Promise.allSettled([sent]).then(
      () => sending.get(key) === over && sending.delete(key),
    );
    sending.set(key, over);
    return sent;
  }

  /** Anybody may have closed, renamed, replaced or deleted it since the last call. */
  private async stillOpen(key: string, name: string | undefined): Promise<BusSession | undefined> {
    const session = this.known.get(key);
    if (!session) return undefined;
    const state = await session.catchUp();
    return isOpen(state) && state.spec.name === name ? session : undefined;
  }
}

interface OneShot extends Pick<Route, "onWorktree"> {
  signal: AbortSignal;
  waits: boolean;
}

/** It runs on the bus and its log is kept, so that `wait` can find it. `closed` resolves once its session is gone. */
export async function startOneShot(grant: Grant, prompt: Prompt, { signal, waits, onWorktree }: OneShot) {
  const { on, agent } = placeOf(grant, prompt);
  grant.requireOneShots();
  const work = await workOf(grant, agent, prompt.text);
  const spec = { agent: agent.key, cwd: grant.cwd, options: grant.options };
  const route = { sessions: () => grant.buses.sessions(on), onBus: true, kept: true, onWorktree };
  return new Promise<{ job: TurnJob; requestId: string; closed: Promise<void> }>((resolve, reject) => {
    const closed: Promise<void> = withOneShot(spec, work, route, async (submit) => {
      signal.throwIfAborted();
      const request = await submit(waits);
      const job = new OneShotJob(request);
      resolve({ job, requestId: request.id, closed });
      await job.ended;
    }).catch(reject);
  });
}

async function workOf({ settings }: Grant, agent: GrantedAgent, text: string): Promise<Work> {
  return { kind: "prompt", prompt: checkedPrompt(text), settings, ...(await agent.work()) };
}

/** A session that somebody else made can have been given more than this server has. */
function requireWithin({ cwd, options }: Grant, { state: { spec } }: BusSession, work: Work): void {
  const { directories = [], allowedTools = [] } = spec.options ?? {};
  const outside = directories.find((path) => !isWithin(cwd, path));
  const unasked =
    isRestricted(work.options.permissions) && allowedTools.find((tool) => !options.allowedTools?.includes(tool));
  if (!outside && !unasked) return;
  const excess = outside ? `also works in ${outside}` : `uses ${unasked} without asking`;
  throw notGranted(
    "SESSION_NOT_GRANTED",
    `The session "${spec.name}" ${excess}, which this server may not.`,
    "Use another session.",
  );
}
