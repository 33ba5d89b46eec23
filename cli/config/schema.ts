import * as z from "zod/mini";
import { NON_INTERACTIVE_POLICIES, PERMISSION_MODES } from "../../model/permissions.ts";
import { isAgentUrl } from "../../model/remote-agent.ts";
import { policySchema } from "../../model/rules/schema.ts";
import { described, text } from "../../model/schemas.ts";
import { hostKeys } from "./host-schema.ts";

const seconds = z.number().check(z.gte(0), z.lte(2_000_000));
const pairs = z.optional(z.array(z.strictObject({ name: text, value: z.string() })));
const meta = z.optional(z.nullable(z.record(z.string(), z.unknown())));
const mcpServers = z.array(
  z.discriminatedUnion("type", [
    z.strictObject({
      type: z.optional(z.literal("stdio")),
      name: text,
      command: text,
      args: z.optional(z.array(z.string())),
      env: pairs,
      _meta: meta,
    }),
    z.strictObject({ type: z.enum(["http", "sse"]), name: text, url: text, headers: pairs, _meta: meta }),
  ]),
);

export const mcpConfigSchema = z.object({ mcpServers });

const agent = z
  .strictObject({
    argv: described("The executable and its arguments.", z.array(z.string()).check(z.minLength(1))),
    command: described("A whole command line, or with `args` the executable alone.", text),
    args: described("Arguments for `command`.", z.array(z.string())),
    url: described("The address of a remote agent: ws, wss, http or https.", text),
    headers: described("Sent to a remote agent with each connection.", z.record(z.string(), z.string())),
    fs: described("Lets a remote agent read and write files here.", z.boolean()),
    terminal: described("Lets a remote agent run commands here.", z.boolean()),
    mcpServers: described("Sends a remote agent the MCP servers, with their secrets.", z.boolean()),
    insecure: described("Allows plain text to a remote agent off loopback.", z.boolean()),
    env: described("Variables that are added to its environment.", z.record(z.string(), z.string())),
    protocol: described("The ACP version to speak with it.", z.literal([1, 2])),
    settleMs: described(
      "How long the agent must be silent after its answer before the turn ends.",
      z.number().check(z.gte(0), z.lte(60_000)),
    ),
  })
  .check(
    z.refine(
      ({ argv, command, args, url }) => [argv, command, url].filter(Boolean).length === 1 && (!args || command),
      'needs either "argv", "command" or "url"',
    ),
    z.refine(
      ({ url }) => url === undefined || (isAgentUrl(url) && URL.canParse(url)),
      '"url" must be a ws, wss, http or https address',
    ),
    z.refine(
      ({ url, headers, fs, terminal, mcpServers, insecure }) =>
        url || (headers ?? fs ?? terminal ?? mcpServers ?? insecure) === undefined,
      '"headers", "fs", "terminal", "mcpServers" and "insecure" go only with "url"',
    ),
  );

export const configSchema = z.strictObject({
  $schema: z.optional(z.string()),
  defaultAgent: described("The agent for commands that name none.", text),
  defaultPermissions: described("The permission mode when no flag gives one.", z.enum(PERMISSION_MODES)),
  nonInteractivePermissions: described(
    "What a question comes to when nobody can be asked.",
    z.enum(NON_INTERACTIVE_POLICIES),
  ),
  permissionPolicy: described(
    "Rules for what agents may do. A project's, and --policy, add to the user's.",
    policySchema,
  ),
  authPolicy: described("What to do when an agent offers auth and no secret is set.", z.enum(["skip", "fail"])),
  ttl: described("Seconds that an idle agent stays up; 0 is forever.", seconds),
  timeout: described("Seconds after which a prompt is cancelled.", z.nullable(seconds.check(z.gt(0)))),
  queueMaxDepth: described("Prompts that may wait in one session.", z.int().check(z.gt(0))),
  format: described("The output format.", z.enum(["text", "json", "quiet"])),
  disableExec: described("Refuses `exec` and `compare`.", z.boolean()),
  agents: described("Agents by name. They override the built-in ones.", z.record(z.string(), agent)),
  auth: described("Secrets by ACP auth method id.", z.record(z.string(), text)),
  mcpServers: described("MCP servers that each session gets.", mcpServers),
  ...hostKeys,
});

export type ConfigFile = z.infer<typeof configSchema>;
export type McpServerEntry = z.infer<typeof mcpServers>[number];
