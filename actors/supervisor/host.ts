import type { Logger } from "pino";
import { type Actor, waitFor } from "xstate";
import type { RootContext, RootEvent, rootMachine } from "../../machines/root.ts";
import { messageOf } from "../../model/errors.ts";
import type { Owner } from "../../model/events.ts";
import type { Bus } from "../../transport/bus/bus.ts";
import type { Home } from "../../transport/system/home.ts";
import type { Nursery } from "../../transport/system/nursery.ts";
import { Spares } from "../agent/spares.ts";
import { actorTree } from "./actor-tree.ts";
import { Metrics } from "./metrics.ts";
import type { HostSettings } from "./settings.ts";
import { Slots } from "./slots.ts";

export interface HostParts {
  id: string;
  boot: string;
  sealKey: string;
  storeBytes: number;
  home: Home;
  log: Logger;
  nursery: Nursery;
  /** The embedded one. */
  bus: Bus;
  settings: HostSettings;
}

/** What the parts of one supervisor share. */
export type Host = ReturnType<typeof newHost>;

export function newHost(parts: HostParts, root: () => Actor<typeof rootMachine>) {
  const slots = new Slots(parts.settings.slots);
  const onError = (error: unknown) => parts.log.error({ err: error }, messageOf(error));
  const spares = new Spares(parts.nursery, () => slots.free, onError);
  slots.onChange = () => spares.refillSoon();
  return {
    ...parts,
    slots,
    spares,
    metrics: new Metrics(),
    onError,
    send: (event: RootEvent): void => root().send(event),
    actors: () => actorTree(root()),
    owns: (key: string): boolean => root().getSnapshot().context.owners.has(key),
    get owned(): string[] {
      return [...root().getSnapshot().context.owners];
    },
    get takesWork(): boolean {
      return root().getSnapshot().hasTag("takesWork");
    },
    /** Also resolves when the root has stopped. */
    async until(holds: (context: RootContext) => boolean): Promise<void> {
      await waitFor(root(), ({ context, status }) => status !== "active" || holds(context));
    },
    metricsText(): Promise<string> {
      return this.metrics.render(slots.load, this.owned.length);
    },
    ownerAs(home: string): Owner {
      return { host: home, name: this.settings.name, boot: parts.boot, pid: process.pid };
    },
  };
}
