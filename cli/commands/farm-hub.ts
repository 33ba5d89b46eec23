import { once } from "node:events";
import { createServer } from "node:net";
import { networkInterfaces } from "node:os";
import { messageOf, usageError } from "../../model/errors.ts";
import { formatInvite } from "../../model/farm/invite.ts";
import { checkedName, type Endpoint, formatEndpoint, parseEndpoint } from "../../model/farm/names.ts";
import { dropMembership, type Hub, readHub, saveMembership } from "../../transport/farm/membership.ts";
import { machineName } from "../../transport/system/home.ts";
import { randomId } from "../../transport/system/random.ts";
import type { Context } from "../context.ts";
import { requireNoFarm, serveFarm } from "./farm-member.ts";

export async function init(context: Context): Promise<void> {
  const { flags, home, output } = context;
  if (flags.listen === undefined)
    throw usageError("`farm init` needs --listen <host:port>.", "For example: --listen 0.0.0.0:4222");
  const before = readHub(home);
  if (!before) await requireNoFarm(context);
  const listen = endpointOf("--listen", flags.listen);
  const advertised = advertisedFor(listen, flags.advertise);
  const name = checkedName(flags.name ?? before?.name ?? machineName(), "A host's name");
  if (before?.members.some((member) => member.name === name))
    throw usageError(`The farm already has a host named "${name}".`);
  if (!before || parseEndpoint(before.listen)!.port !== listen.port) await requireFree(listen);
  // The members have pinned the certificate, so a change of address keeps it.
  const { certificate, key } =
    before ??
    (await (
      await import("../../transport/farm/certificate.ts")
    ).makeCertificate([advertised.host, "localhost", "127.0.0.1"]));
  const hub: Hub = {
    kind: "hub",
    name,
    listen: formatEndpoint(listen),
    address: formatEndpoint(advertised),
    certificate,
    key,
    members: before?.members ?? [],
  };
  saveMembership(home, hub);
  try {
    await serveFarm(context);
  } catch (error) {
    if (before) saveMembership(home, before);
    else dropMembership(home);
    throw error;
  }
  output.banner("members will be able to read this host's own sessions. Next: acpbus farm invite --role worker");
  await output.result({
    json: { action: "farm_initialized", name, listen: hub.listen, address: hub.address },
    text: `${name} is the hub of a farm at ${hub.address}`,
    quiet: hub.address,
  });
}

export async function invite(context: Context): Promise<void> {
  const { role } = context.flags;
  if (!role) throw usageError("`farm invite` needs --role operator, worker or subscriber.");
  requireHub(context);
  const local = await (await context.buses()).local();
  const made = await local.ask("invite", { id: randomId(), role, secret: randomId(32) });
  const text = formatInvite(made);
  context.output.banner(`this is a secret, for one ${role}. On that host: acpbus farm join <invite> --name <name>`);
  await context.output.result({
    json: { action: "farm_invited", id: made.id, role, address: made.address, invite: text },
    text,
    quiet: text,
  });
}

export async function revoke(context: Context): Promise<void> {
  const [wanted, hub] = [context.args[0]!, requireHub(context)];
  const member = hub.members.find(({ id, name }) => name === wanted || id === wanted);
  if (!member && wanted === hub.name)
    throw usageError("The hub cannot be revoked.", "`acpbus farm leave` closes the farm.");
  if (!member)
    throw usageError(`The farm has no member named "${wanted}".`, "`acpbus hosts` lists them.", "HOST_UNKNOWN");
  await (await (await context.buses()).local()).ask("revoke", { id: member.id });
  await context.output.result({
    json: { action: "farm_revoked", id: member.id, name: member.name },
    text: `revoked ${wanted}`,
  });
}

function requireHub({ home }: Context): Hub {
  const hub = readHub(home);
  if (hub) return hub;
  throw usageError(
    "This host is not the hub of a farm.",
    "Run this on the hub, or start a farm with `acpbus farm init`.",
    "NOT_A_HUB",
  );
}

function endpointOf(flag: string, text: string): Endpoint {
  const endpoint = parseEndpoint(text);
  if (!endpoint) throw usageError(`${flag} must be HOST:PORT with a port from 1 to 65535, not "${text}".`);
  return endpoint;
}

/** The address that goes into invites. */
function advertisedFor(listen: Endpoint, given: string | undefined): Endpoint {
  if (given !== undefined) return parseEndpoint(`${given}:${listen.port}`) ?? endpointOf("--advertise", given);
  if (!["0.0.0.0", "::"].includes(listen.host)) return listen;
  const own = Object.values(networkInterfaces())
    .flat()
    .find((entry) => entry?.family === "IPv4" && !entry.internal);
  return { host: own?.address ?? "127.0.0.1", port: listen.port };
}

/** The bus also holds this host's own sessions, so it must not be moved to where it cannot start. */
async function requireFree(listen: Endpoint): Promise<void> {
  const probe = createServer().listen(listen);
  await once(probe, "listening").catch((error) => {
    throw usageError(
      `Cannot listen there: ${messageOf(error)}`,
      "Choose an address of this machine, and a free port.",
      "LISTEN_FAILED",
    );
  });
  await once(probe.close(), "close");
}
