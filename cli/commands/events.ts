import { type EventBatch, forgetSubscription, subscribe } from "../../client/events.ts";
import { canonicalAgentName } from "../../model/agents.ts";
import type { BusEvent, EventKind } from "../../model/bus-events.ts";
import { usageError } from "../../model/errors.ts";
import type { Context } from "../context.ts";
import { inert } from "../../model/inert.ts";
import { EXIT_INTERRUPTED } from "../show-turn.ts";

const listed = (values?: string[]) => values?.flatMap((value) => value.split(",")).map((value) => value.trim());
const lineOf = (event: BusEvent) => `${JSON.stringify(event)}\n`;

export async function events(context: Context): Promise<void> {
  const { flags, output } = context;
  if (flags.forget) return forget(context);
  if (flags.exec?.trim() === "") throw usageError("--exec must not be empty.");
  const stop = new AbortController();
  // The first signal lets the events in hand be finished, so that a durable subscription repeats none.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(signal, () =>
      stop.signal.aborted || !flags.durable ? process.exit(stop.signal.aborted ? EXIT_INTERRUPTED : 0) : stop.abort(),
    );
  const buses = await context.buses();
  const batches = await subscribe(buses, {
    sessions: flags.session === undefined ? undefined : [flags.session],
    // A configured agent's local sessions go by its command, and its remote ones by its name.
    agents: context.namesAgent ? agentKeys(context) : undefined,
    hosts: listed(flags.on === undefined ? flags.host : [flags.on, ...(flags.host ?? [])]),
    kinds: listed(flags.kind) as EventKind[] | undefined,
    cursor: flags.cursor,
    durable: flags.durable,
    signal: stop.signal,
  });
  for (const { bus } of await buses.all()) bus.patienceMs = Infinity;
  // A host may yet join, so a name that is not known is no error.
  const roster = flags.host && buses.membership ? (await buses.farm()).roster : undefined;
  for (const name of listed(flags.host) ?? [])
    if (roster && !roster.names().includes(name)) output.note(`the farm has no host or pool named "${name}" yet`);
  output.banner("following events");
  for await (const batch of batches) await (flags.exec ? runOn(batch, flags.exec, context) : print(batch));
}

function agentKeys(context: Context): string[] {
  const name = context.invocation.agentName ?? context.flags.agent!;
  return [
    ...new Set([
      context.agent.key,
      ...(/\s/.test(name) ? [] : [context.agentNamed(name).key, canonicalAgentName(name)]),
    ]),
  ];
}

/** Resolves only once the system has the text, since a durable subscription is then done with it. */
function print({ events }: EventBatch): Promise<void> {
  const text = events.map(lineOf).join("");
  return new Promise((resolve) =>
    process.stdout.write(process.stdout.isTTY ? inert(text) : text, (error) => error || resolve()),
  );
}

async function runOn({ events, putOff }: EventBatch, command: string, { output }: Context): Promise<void> {
  const { execa } = await import("execa");
  for (const [index, event] of events.entries()) {
    // The event reaches the command only as data.
    const { failed, exitCode, signal } = await execa(command, {
      shell: true,
      input: lineOf(event),
      stdout: "inherit",
      stderr: "inherit",
      reject: false,
    });
    if (!failed) continue;
    output.note(
      `the command ended with ${signal ?? exitCode} on event ${event.eventId}${putOff ? "; it will be tried again" : ""}`,
    );
    if (putOff) return putOff(index);
  }
}

async function forget(context: Context): Promise<void> {
  const { durable } = context.flags;
  if (durable === undefined) throw usageError("--forget needs --durable <name>.");
  const removed = await forgetSubscription(await context.buses(), durable);
  await context.output.result({
    json: { action: "subscription_forgotten", name: durable, removed },
    text: removed ? `forgot ${durable}` : `there is no subscription named ${durable}`,
  });
}
