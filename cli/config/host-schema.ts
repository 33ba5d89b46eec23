import * as z from "zod/mini";
import { canonicalAgentName } from "../../model/agents.ts";
import { NAME, NAME_RULE, parseEndpoint } from "../../model/farm/names.ts";
import { PERMISSION_MODES } from "../../model/permissions.ts";
import { described, text } from "../../model/schemas.ts";
import { WEBHOOK_TYPES } from "../../model/webhooks.ts";

const MAX_SLOTS = 10_000;
const MAX_WEBHOOKS = 32;

const name = z.string().check(z.regex(NAME, NAME_RULE));
const slots = z.int().check(z.gt(0), z.lte(MAX_SLOTS));
const count = z.int().check(z.gte(0), z.lte(MAX_SLOTS));
const some = <Schema extends z.ZodMiniType>(item: Schema) => z.array(item).check(z.minLength(1), z.maxLength(100));

const offer = z
  .strictObject({
    agents: some(
      z.string().check(z.regex(/^[\w.-]+$/, "must be an agent's name: define a command under `agents`")),
    ).check(z.describe("The agents that remote callers may use, by name.")),
    roots: some(z.string().check(z.regex(/^(\/|~(\/|$))/, "must be an absolute path"))).check(
      z.describe("The folders that they may work in."),
    ),
    pools: described("The pools whose work this host shares.", z.array(name).check(z.maxLength(100))),
    maxPermissions: described(
      "The loosest mode that remote work gets. Default: approve-reads.",
      z.enum(PERMISSION_MODES),
    ),
    slots: described("Agent processes on this host at a time, local ones included. It overrides maxAgents.", slots),
    warm: described(
      "How many of each agent are started ahead: one number for all, or a number by name.",
      z.union([count, z.record(z.string(), count)], { error: "must be a number, or numbers by agent" }),
    ),
  })
  .check(
    z.refine(
      ({ agents, warm }) =>
        typeof warm !== "object" ||
        Object.keys(warm).every((agent) => agents.map(canonicalAgentName).includes(canonicalAgentName(agent))),
      '"warm" names an agent that is not in "agents"',
    ),
  );

const bus = z.strictObject({
  url: z.union([text, some(text)], { error: "must be a URL, or a list of them" }),
  creds: described("A NATS .creds file.", text),
  nkey: described("A file that holds an nkey seed.", text),
  token: z.optional(text),
  user: z.optional(text),
  password: z.optional(text),
  tls: described(
    "Requires TLS. ca, cert and key are files.",
    z.strictObject({
      ca: z.optional(text),
      cert: z.optional(text),
      key: z.optional(text),
      handshakeFirst: z.optional(z.boolean()),
    }),
  ),
  replicas: described("Default: 3 on a cluster, 1 on a single server.", z.int().check(z.gte(1), z.lte(5))),
});

const isEndpoint = (url: string) =>
  URL.canParse(url) && /^https?:$/.test(new URL(url).protocol) && !new URL(url).username;

const webhook = z.strictObject({
  url: z.string().check(z.refine(isEndpoint, "must be an http or https URL with no user name")),
  secret: z
    .string()
    .check(
      z.regex(
        /^(whsec_)?[A-Za-z0-9+/]{32,86}={0,2}$/,
        'must be whsec_ and 24 to 64 bytes in base64. Make one with: echo "whsec_$(openssl rand -base64 32)"',
      ),
    ),
  events: described("Default: all of them.", some(z.enum(WEBHOOK_TYPES))),
});

/** About the host, so only the user's own config may have them. */
export const hostKeys = {
  maxAgents: described("Agent processes that the supervisor runs at a time.", slots),
  offer: described("The remote work that this host runs. With none, it runs none.", offer),
  bus: described(
    "An outside NATS cluster: its URL, or that with its credentials.",
    z.union([bus, text], { error: "must be a URL, or an object with one" }),
  ),
  hostName: described("This host's name on an outside cluster. Default: the machine's.", name),
  webhooks: described(
    "Endpoints that are told of turns and approvals.",
    z.array(webhook).check(
      z.maxLength(MAX_WEBHOOKS),
      z.refine((hooks) => new Set(hooks.map(({ url }) => url)).size === hooks.length, "has one URL twice"),
    ),
  ),
  metrics: described(
    "Where Prometheus metrics are served, as HOST:PORT.",
    z.string().check(z.refine((address) => parseEndpoint(address) !== undefined, "must be HOST:PORT")),
  ),
};
