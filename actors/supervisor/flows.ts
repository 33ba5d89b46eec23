import type { FlowInput } from "../../machines/flow-run.ts";
import type { Life } from "../../machines/keeper.ts";
import { failureOf } from "../../model/errors.ts";
import type { FlowCommand, FlowOrder, Launch } from "../../model/flow/commands.ts";
import { type FlowEvent, isFlowEvent } from "../../model/flow/events.ts";
import { redactor } from "../../model/launch.ts";
import { saveRunSummary } from "../../transport/bus/flow-index.ts";
import { Inbox, type InboxEntry } from "../../transport/bus/inbox.ts";
import { LogReader, LogWriter } from "../../transport/bus/log.ts";
import { unseal } from "../../transport/bus/seal.ts";
import type { Home } from "../../transport/system/home.ts";
import { randomId } from "../../transport/system/random.ts";
import type { Agents } from "../flow/agents.ts";
import { FlowDriver, type FlowStore, type Order } from "../flow/driver.ts";
import { Lanes } from "../flow/lanes.ts";
import type { Host } from "./host.ts";

/** Supplied from outside, since it is a client of the bus. */
export type AgentsFor = (home: Home, launch: Launch, cwd: string) => Agents;

/** Joins the flow machine to a run's inbox and log on this host's bus. */
export function newFlowLife(host: Host, key: string, agentsFor: AgentsFor): Life<FlowInput> {
  const { bus, id, sealKey, boot, nursery, home, log } = host;
  const [inbox, over] = [new Inbox(bus, { home: id, id: key }, sealKey), new AbortController()];
  const entries = new Map<string, InboxEntry[]>();
  let writer: LogWriter;

  async function orderOf(entry: InboxEntry): Promise<Order> {
    const { requestId } = entry;
    try {
      const command = (await inbox.open(entry)) as FlowCommand;
      if (command.kind === "flow.cancel") return { id: requestId, kind: "cancel", legs: command.legs };
      const { launch, ...order } = unseal<FlowOrder>(command.sealed, sealKey, requestId);
      const { caller, options, isModeExplicit, stepMs, flags } = launch;
      return {
        ...order,
        id: requestId,
        mode: options.permissions.mode,
        isModeExplicit,
        stepMs,
        flags,
        caller: { env: caller.env, umask: caller.umask },
        redact: redactor({ caller }),
        code: (place, flowPath) => new Lanes({ ...place, flowPath }),
        agents: (cwd) => agentsFor(home, launch, cwd),
      };
    } catch (error) {
      return { id: requestId, legs: 0, kind: "broken", failure: failureOf(error) };
    }
  }

  const store: FlowStore = {
    async open() {
      const [reader, events] = [new LogReader(bus, key, 0), [] as FlowEvent[]];
      for await (const record of reader.toEnd())
        for (const event of record.events) if (isFlowEvent(event)) events.push(event);
      const onStoreFull = () => log.warn({ flow: key }, "the store is full; this run waits for space");
      writer = new LogWriter({
        bus,
        key,
        host: host.settings.name,
        writerId: `${boot}.${randomId(4)}`,
        after: reader.position,
        signal: over.signal,
        onStoreFull,
      });
      return events;
    },
    write: (events) => writer.append(events),
    async orders() {
      const found = new Map<string, InboxEntry[]>();
      for await (const page of inbox.read())
        for (const entry of page) found.set(entry.requestId, [...(found.get(entry.requestId) ?? []), entry]);
      for (const [requestId, copies] of found) entries.set(requestId, copies);
      return Promise.all([...found.values()].map(([entry]) => orderOf(entry!)));
    },
    async remove(requestId) {
      const copies = entries.get(requestId) ?? [];
      for (const { seq } of copies) await inbox.remove(seq);
      if (copies.some(({ command }) => !command)) await inbox.removeBody(requestId);
    },
    summarize: ({ state }) => saveRunSummary(bus, key, state),
  };

  const driver = new FlowDriver({ key, store, nursery, home, outputRoot: home.flowRuns });
  return {
    input: { port: driver },
    async release() {
      over.abort();
      await driver.dispose();
    },
  };
}
