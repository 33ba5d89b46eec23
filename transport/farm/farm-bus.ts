import { readFileSync } from "node:fs";
import {
  type Authenticator,
  credsAuthenticator,
  errors,
  nkeyAuthenticator,
  type ServerInfo,
} from "@nats-io/transport-node";
import { AcpbusError, messageOf, runtimeError, usageError } from "../../model/errors.ts";
import { parseEndpoint } from "../../model/farm/names.ts";
import type { OutsideBus } from "../../model/farm/outside-bus.ts";
import { MIB } from "../../model/limits.ts";
import { compareVersions } from "../../model/version.ts";
import { type Address, API_ERRORS, Bus, type BusOptions, isApiError, type Link, pinned } from "../bus/bus.ts";
import { provisionOn } from "../bus/provision.ts";
import { STREAMS, subjects } from "../bus/subjects.ts";
import type { Joined, Outside } from "./membership.ts";

/** A connection that has gone silent is given up within this, so that another server can be tried. */
const NETWORK = { pingInterval: 2000, maxPingOut: 2, timeout: 2000 };
const REQUEST_TIMEOUT_MS = 5000;
const SEED = /\bSU[A-Z2-7]{56}\b/;
const OLDEST_REPLICATING = "2.10.0";

export const serversOf = (farm: Joined | Outside): string[] =>
  farm.kind === "member" ? [farm.address] : farm.bus.servers;

/** The bus of a farm whose server is not this host's own. */
export function farmBus(farm: Joined | Outside, options: Pick<BusOptions, "patienceMs" | "onTrouble">): Bus {
  const servers = serversOf(farm);
  let turn = Math.floor(Math.random() * servers.length);
  return new Bus({
    ...options,
    requestTimeoutMs: REQUEST_TIMEOUT_MS,
    name: `The bus at ${servers.join(", ")}`,
    hint:
      farm.kind === "member"
        ? "Check the network, and `acpbus supervisor status` on the hub."
        : "Check its address, the network, and that a cluster has three servers. A server with `handshake_first` needs `bus.tls.handshakeFirst`.",
    locate: async () => ({ ...NETWORK, ...addressOf(farm, servers[turn++ % servers.length]!) }),
    explain: (error) => explain(farm, error),
    prepare: farm.kind === "outside" ? (link) => prepare(farm.bus, link) : undefined,
  });
}

function addressOf(farm: Joined | Outside, server: string): Address {
  if (farm.kind === "member")
    return {
      servers: server,
      user: farm.id,
      pass: farm.secret,
      tls: pinned(farm.certificate),
      inboxPrefix: subjects.replies(farm.id),
    };
  const { creds, nkey, token, user, password, tls } = farm.bus;
  const [ca, cert, key] = [tls?.ca, tls?.cert, tls?.key].map((path) => path && readCredential(path));
  // The client names no host for an IP address, and Node would then check the certificate against "localhost".
  const files = { ca, cert, key, host: parseEndpoint(server)?.host };
  return {
    servers: server,
    token,
    user,
    pass: password,
    tls: tls && { ...files, handshakeFirst: tls.handshakeFirst },
    authenticator: [
      ...(creds
        ? [signerIn(creds, (text) => credsAuthenticator(Buffer.from(`${text.replaceAll(/[ \t\r]+$/gm, "")}\n`)))]
        : []),
      ...(nkey ? [signerIn(nkey, (text) => nkeyAuthenticator(Buffer.from(SEED.exec(text)?.[0] ?? "none")))] : []),
    ],
  };
}

function readCredential(path: string): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    throw usageError(
      `Cannot read the bus's credential: ${messageOf(error)}`,
      "Check `bus` in the config, and the ACPBUS_BUS variables.",
    );
  }
}

/** It is tried here, where a damaged file can be told from a network that is down. */
function signerIn(path: string, read: (text: string) => Authenticator): Authenticator {
  const signer = read(readCredential(path));
  try {
    signer("trial");
    return signer;
  } catch (error) {
    const hint =
      "A user's nkey seed is one line that begins with SU. A .creds file has that and a JWT, each between markers.";
    throw usageError(`${path} holds no usable credential: ${messageOf(error)}`, hint);
  }
}

async function prepare(bus: OutsideBus, link: Link): Promise<void> {
  const replicas = replicasOn(link.nats.info!, bus.replicas);
  const found = await link.manager.streams.info(STREAMS.hosts).catch((error) => {
    if (!isApiError(error, API_ERRORS.streamNotFound)) throw error;
  });
  if (found) replicasOn(link.nats.info!, found.config.num_replicas);
  if (!found || found.config.num_replicas < replicas) await provisionOn(link, { replicas, farm: true });
}

function replicasOn({ cluster, version, jetstream, max_payload }: ServerInfo, wanted?: number): number {
  const unfit = (problem: string, hint: string) => runtimeError("BUS_UNSUITABLE", `The bus ${problem}.`, hint);
  const replicas = wanted ?? (cluster ? 3 : 1);
  if (!jetstream) throw unfit("has no JetStream", "Start nats-server with `jetstream` in its config.");
  if (max_payload < MIB)
    throw unfit(`takes messages of only ${max_payload} bytes`, "Set its `max_payload` to 1MB or more.");
  if (replicas > 1 && compareVersions(version, OLDEST_REPLICATING) < 0)
    throw unfit(
      `runs nats-server ${version}, whose replicas accept writes that they should refuse`,
      "Upgrade it to 2.10 or later.",
    );
  if (replicas > 1 && !cluster)
    throw unfit(`is one server, and cannot hold ${replicas} replicas`, "Leave `replicas` out, or use a cluster.");
  return replicas;
}

const CLIENT_CERTIFICATE_ERRORS = /^ERR_SSL_.*ALERT_.*(CERTIFICATE|UNKNOWN_CA)|KEY_VALUES_MISMATCH/;
const CERTIFICATE_ERRORS = /CERT|INVALID_CA|SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)|^ERR_OSSL/;

/** The errors that another try would only repeat. */
function explain(farm: Joined | Outside, thrown: unknown): AcpbusError | undefined {
  const isMember = farm.kind === "member";
  for (let error = thrown; error instanceof Error; error = error.cause) {
    if (error instanceof errors.PermissionViolationError) {
      const message = isMember
        ? `This host's role, ${farm.role}, does not allow that.`
        : `The bus does not let this user ${error.operation} ${error.subject}`;
      const hint = isMember
        ? "Only an operator can give work to other hosts, and the hub's own sessions are read-only."
        : "See the server's permissions.";
      return new AcpbusError({
        code: "PERMISSION_DENIED",
        origin: "queue",
        detailCode: "FARM_FORBIDDEN",
        message,
        hint,
      });
    }
    if (error instanceof errors.AuthorizationError && !/timeout/i.test(error.message)) {
      return isMember
        ? runtimeError(
            "FARM_REVOKED",
            "The hub refuses this host's credential: it has been revoked.",
            "Run `acpbus farm leave`, and ask for a new invite.",
          )
        : runtimeError(
            "BUS_UNAUTHORIZED",
            "The bus refuses these credentials.",
            "Check `bus` in the config, and the ACPBUS_BUS variables.",
          );
    }
    const code = String((error as NodeJS.ErrnoException).code);
    if (CLIENT_CERTIFICATE_ERRORS.test(code)) {
      const message = "The bus wants a client certificate that it trusts, with the key that belongs to it.";
      return runtimeError(
        "BUS_UNAUTHORIZED",
        message,
        "Check `bus.tls` in the config, or ACPBUS_BUS_CERT and ACPBUS_BUS_KEY.",
      );
    }
    const lacksTls = error instanceof errors.ConnectionError && /does not support 'tls'/.test(error.message);
    if (lacksTls || CERTIFICATE_ERRORS.test(code)) {
      const hint = isMember
        ? "It is not the hub that made the invite. Ask for a new invite."
        : "Check the server's TLS, and ACPBUS_BUS_CA.";
      return runtimeError(
        "BUS_UNTRUSTED",
        `The server at ${serversOf(farm).join(", ")} is not trusted: ${error.message}`,
        hint,
      );
    }
  }
  return undefined;
}
