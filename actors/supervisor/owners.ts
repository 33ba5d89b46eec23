import type { FlowInput } from "../../machines/flow-run.ts";
import { isFlowKey } from "../../model/flow/commands.ts";
import type { Life } from "../../machines/keeper.ts";
import type { OwnerInput } from "../../machines/queue-owner.ts";
import type { Failure } from "../../model/errors.ts";
import { isFarmHome, isPool, sessionOfKey } from "../../model/homes.ts";
import { eraseSession } from "../../transport/bus/erase.ts";
import { Inbox } from "../../transport/bus/inbox.ts";
import { SessionIndex } from "../../transport/bus/session-index.ts";
import type { ReachChild } from "../delegations.ts";
import { newOwnerLife } from "../owner.ts";
import { isOwnProcess, type Slot } from "../services/scope.ts";
import { BusBackend } from "./bus-backend.ts";
import type { AgentsFor } from "./flows.ts";
import type { Host } from "./host.ts";
import type { Site } from "./site.ts";

const AGENT_EXIT_GRACE_MS = 500;

/** Gives each queue owner its bus, its slot and its agents, and tidies up after it. */
export class Owners {
  /** The farm's bus, while this host serves one. */
  farm?: Site;
  private readonly host: Host;
  private readonly local: Site;
  private readonly flowAgents: () => Promise<AgentsFor>;
  private readonly reachChild: ReachChild;
  private newFlow?: (key: string) => Life<FlowInput>;

  constructor(host: Host, flowAgents: () => Promise<AgentsFor>, reachChild: ReachChild) {
    this.reachChild = reachChild;
    this.flowAgents = flowAgents;
    this.host = host;
    this.local = {
      bus: host.bus,
      get owner() {
        return host.ownerAs(host.id);
      },
      now: Date.now,
      isPresent: isOwnProcess,
      admit: () => Promise.reject(new Error("The request has no caller.")),
    };
  }

  /** The code for flows is loaded with the first run, since most supervisors never see one. */
  async loadFlows(): Promise<void> {
    const [{ newFlowLife }, agentsFor] = await Promise.all([import("./flows.ts"), this.flowAgents()]);
    this.newFlow = (key) => newFlowLife(this.host, key, agentsFor);
  }

  newLife(key: string): Life<OwnerInput | FlowInput> {
    if (isFlowKey(key)) return this.newFlow!(key);
    const { nursery, home, spares } = this.host;
    const site = this.siteOf(key);
    if (!site) throw new Error("This host has left the farm.");
    const isPresent = site.isPresent.bind(site);
    const agentHost = {
      nursery,
      home,
      spares,
      isPresent,
      reachChild: this.reachChild,
      exitGraceMs: AGENT_EXIT_GRACE_MS,
      slot: this.slotOf(key),
    };
    return newOwnerLife(this.backendOf(key, site), site.owner, agentHost);
  }

  async ended(key: string, error?: Failure): Promise<void> {
    const [{ log, id, sealKey }, site] = [this.host, this.siteOf(key)];
    if (error) log.error({ session: key, failure: error }, "queue owner gave up");
    if (!site) return;
    const session = sessionOfKey(key, id);
    try {
      const backend = error && this.backendOf(key, site);
      if (await backend?.open()) await backend!.write([{ type: "owner.failed", error: error! }]);
    } finally {
      // The pool's members, this one too, now look at its inbox.
      if (isPool(session.home) && !this.host.owns(key)) site.rivals?.letGo(key);
    }
    if (error || isPool(session.home) || !this.host.takesWork) return;
    // A command may have arrived while the owner was letting go.
    if (await new Inbox(site.bus, session, sealKey).next()) return this.host.send({ type: "wake", key });
    if (site !== this.local) return;
    const state = await new SessionIndex(site.bus).summary(key);
    // An `exec` deletes its own session, unless it was killed.
    if (state?.spec.oneShot && !state.spec.kept && !isOwnProcess(state.spec.oneShot))
      await eraseSession(site.bus, state);
  }

  private siteOf(key: string): Site | undefined {
    return isFarmHome(sessionOfKey(key).home) ? this.farm : this.local;
  }

  private backendOf(key: string, site: Site): BusBackend {
    const { id, sealKey, log, metrics } = this.host;
    return new BusBackend({
      site,
      session: sessionOfKey(key, id),
      sealKey,
      onStoreFull: () => log.warn({ session: key }, "the store is full; this session waits for space"),
      onCommit: (before, record) => metrics.count(before, record),
    });
  }

  private slotOf(key: string): Slot {
    const { slots } = this.host;
    return {
      lend: (childKey) => slots.lend(key, childKey),
      request: (grant, isDelegated) => {
        const granted = slots.request(key, grant, { isDelegated });
        // A pooled session waits with no owner, so that the first free slot on any member can take it.
        if (!granted && isPool(key)) this.host.send({ type: "tellOwner", key, event: { type: "drain" } });
        return granted;
      },
      release: () => slots.release(key),
      work: () => slots.work(key),
      rest: (rest) => slots.rest(key, rest),
    };
  }
}
