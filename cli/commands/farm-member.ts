import { createHash } from "node:crypto";
import { hostname } from "node:os";
import { text as readAll } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { HubRequest } from "../../actors/farm/hub.ts";
import { failureOf, messageOf, usageError } from "../../model/errors.ts";
import { parseInvite } from "../../model/farm/invite.ts";
import { checkedName } from "../../model/farm/names.ts";
import { call } from "../../transport/bus/calls.ts";
import { subjects } from "../../transport/bus/subjects.ts";
import { farmBus } from "../../transport/farm/farm-bus.ts";
import { dropMembership, type Joined, readMembership, saveMembership } from "../../transport/farm/membership.ts";
import { liveRecord } from "../../transport/server/record.ts";
import { machineName } from "../../transport/system/home.ts";
import type { Context } from "../context.ts";

const HUB_PATIENCE_MS = 3000;
const FIRST_BEAT_LIMIT_MS = 10_000;

export async function join(context: Context): Promise<void> {
  const { args, flags, home, output, config } = context;
  const invite = parseInvite(args[0] === "-" ? await readAll(process.stdin) : args[0]!);
  const name = checkedName(flags.name ?? machineName(), "A host's name");
  const before = readMembership(home);
  if (!(before?.kind === "member" && before.id === invite.id)) await requireNoFarm(context);
  const farm: Joined = { kind: "member", name, ...invite };
  const machine = createHash("sha256").update(`${hostname()}\0${home.root}`).digest("hex");
  await askHub(farm, { verb: "join", name, machine });
  saveMembership(home, farm);
  const { role, address } = invite;
  if (role === "worker" || config.own.offer || config.own.webhooks || liveRecord(home)) await serveFarm(context);
  if (role === "worker" && !config.own.offer)
    output.banner(`this host runs no remote work until ${home.root}/config.json has an "offer"`);
  await output.result({
    json: { action: "farm_joined", id: invite.id, name, role, address },
    text: `joined the farm at ${address} as ${role} ${name}`,
    quiet: name,
  });
}

export async function leave(context: Context): Promise<void> {
  const { home, output, flags } = context;
  const farm = readMembership(home);
  if (farm?.kind === "hub" && farm.members.length > 0 && !flags.force)
    throw usageError(
      `This host is the hub, and its ${farm.members.length} members would be cut off for good.`,
      "Pass --force to close the farm.",
    );
  dropMembership(home);
  if (farm && liveRecord(home)) await (await (await context.buses()).local()).ask("reload", {});
  if (farm?.kind === "member") {
    await askHub(farm, { verb: "leave" }).catch((error) => {
      // The hub cuts us off before it can answer.
      if (failureOf(error).detailCode !== "FARM_REVOKED")
        output.note(`the hub was not told, so run \`acpbus farm revoke ${farm.name}\` there: ${messageOf(error)}`);
    });
  }
  await output.result({
    json: { action: "farm_left", left: farm !== undefined },
    text: farm ? "left the farm" : "this host is not in a farm",
  });
}

export async function requireNoFarm(context: Context): Promise<void> {
  const farm = (await context.buses()).membership;
  if (farm?.kind === "outside")
    throw usageError("This host uses an outside bus.", "Remove `bus` from the config, ACPBUS_BUS and --bus first.");
  if (farm)
    throw usageError(
      `This host is already in a farm, as ${farm.name}.`,
      "Run `acpbus farm leave` first.",
      "ALREADY_IN_FARM",
    );
}

/** Has the supervisor take up the farm, with this command's environment for remote work, and waits until the others can see it. */
export async function serveFarm(context: Context): Promise<void> {
  const buses = await context.buses();
  const [local, { membership }] = [await buses.local(), buses];
  await local.ask("reload", {
    env: process.env as Record<string, string>,
    ...(membership?.kind === "outside" && { bus: membership.bus }),
  });
  if (!membership || (membership.kind === "member" && membership.role === "subscriber")) return;
  const farm = await buses.farm();
  for (const deadline = Date.now() + FIRST_BEAT_LIMIT_MS; !farm.roster.isLive(local.record.boot); await farm.count()) {
    if (Date.now() > deadline)
      return context.output.note("the supervisor has not reached the farm yet; see `acpbus supervisor logs`");
    await sleep(20);
  }
}

async function askHub(farm: Joined, request: HubRequest): Promise<void> {
  const bus = farmBus(farm, { patienceMs: HUB_PATIENCE_MS });
  await call(bus, subjects.hub(farm.id), request).finally(() => bus.close());
}
