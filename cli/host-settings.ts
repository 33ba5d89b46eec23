import { homedir } from "node:os";
import { resolve } from "node:path";
import type { HostSettings, Loan, OfferedWork } from "../actors/supervisor/settings.ts";
import { prepareCaller } from "../client/work.ts";
import { canonicalAgentName } from "../model/agents.ts";
import { runtimeError } from "../model/errors.ts";
import { parseEndpoint } from "../model/farm/names.ts";
import { isBusVariable, isSameBus } from "../model/farm/outside-bus.ts";
import { DEFAULT_SLOTS } from "../model/limits.ts";
import { combinePolicies } from "../model/permissions.ts";
import { readMembership } from "../transport/farm/membership.ts";
import { type Home, machineName } from "../transport/system/home.ts";
import { configuredAgent, readOwnConfig, readProjectLayer, toAcp, type Values } from "./config/config.ts";
import { outsideBus } from "./config/bus.ts";
import { restrictionsOf } from "./permission-options.ts";

/** What a supervisor does beyond its local sessions. Only the user's own config has a say, never a project's. */
export async function loadHostSettings(home: Home, url: string | undefined, loan: Loan): Promise<HostSettings> {
  const { own } = await readOwnConfig(home);
  const [joined, ownBus] = [readMembership(home), outsideBus(url, own, home)];
  if (joined && ownBus)
    throw runtimeError(
      "BUS_CONFLICT",
      "This host is in a farm, so its supervisor cannot serve an outside bus too.",
      "Run `acpbus farm leave`, or remove `bus` from the config.",
    );
  // A command may have credentials for the same bus that the supervisor was started without.
  const bus = !ownBus || isSameBus(ownBus, loan.bus) ? loan.bus : ownBus;
  const name = joined?.name ?? own.hostName ?? machineName();
  return {
    name,
    slots: own.offer?.slots ?? own.maxAgents ?? DEFAULT_SLOTS,
    farm: joined ?? (bus && { kind: "outside", name, bus }),
    ownBus,
    webhooks: own.webhooks ?? [],
    metrics: own.metrics === undefined ? undefined : parseEndpoint(own.metrics),
    offered: offeredWork(home, own, loan.env ?? process.env),
  };
}

function offeredWork(home: Home, own: Values, environment: NodeJS.ProcessEnv): OfferedWork | undefined {
  if (!own.offer) return undefined;
  const { roots, pools = [], maxPermissions = "approve-reads", warm = 0 } = own.offer;
  const agents = own.offer.agents.map(canonicalAgentName);
  const env = Object.fromEntries(Object.entries(environment).filter(([name]) => !isBusVariable(name)));
  const launches = new Map<string, ReturnType<OfferedWork["launch"]>>();
  const prepare = async (name: string) => {
    const agent = configuredAgent(own, name);
    const caller = await prepareCaller(agent, {
      home: home.root,
      env,
      auth: own.auth,
      mcpServers: own.mcpServers.map(toAcp),
    });
    return { caller: { ...caller, lent: true as const }, settleMs: agent.settleMs };
  };
  const counts = typeof warm === "number" ? agents.map((agent) => [agent, warm] as const) : Object.entries(warm);
  return {
    offer: { agents, pools, maxPermissions, roots: roots.map((root) => resolve(root.replace(/^~/, homedir()))) },
    warm: Object.fromEntries(
      counts.flatMap(([agent, count]) => (count > 0 ? [[canonicalAgentName(agent), count]] : [])),
    ),
    disableExec: own.disableExec,
    launch(agent) {
      if (!launches.has(agent))
        launches.set(
          agent,
          prepare(agent).catch((error) => (launches.delete(agent), Promise.reject(error))),
        );
      return launches.get(agent)!;
    },
    async policyAt(directory) {
      const { denials, questions } = restrictionsOf((await readProjectLayer(directory)).values.permissionPolicy);
      return combinePolicies(own.permissionPolicy, denials, questions);
    },
  };
}
