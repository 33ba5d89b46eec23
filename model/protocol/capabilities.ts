import type { AgentFacts } from "../agent-facts.ts";
import type { Job } from "../commands.ts";
import { AcpbusError } from "../errors.ts";
import { PRODUCT } from "../product.ts";
import type { Quirks } from "../quirks.ts";

export type ProtocolVersion = 1 | 2;

/** Whether the agent may use our files or terminals during this job. */
export const offers = ({ options, caller }: Job, service: "fs" | "terminal"): boolean =>
  options[service] && !caller.withheld?.includes(service);

/** With version 2 it has the fields of both versions, since the agent may answer with either. */
export function initializeParams(version: ProtocolVersion, job: Job, quirks: Quirks = {}): object {
  const [fs, elicitation] = [offers(job, "fs"), { form: {}, url: {} }];
  // Only `auth` can give an agent's own login the terminal.
  const logsIn = job.kind === "call" && job.call.name === "describe";
  return {
    protocolVersion: version,
    // Not `plan`: with it Codex takes the plan out of its answer, and `plan` updates carry all the rest.
    clientCapabilities: {
      fs: { readTextFile: fs, writeTextFile: fs },
      terminal: offers(job, "terminal"),
      elicitation,
      session: { notices: {}, compaction: {} },
      ...(!quirks.waitsForHiddenSubagents && { subagents: {} }),
      ...(logsIn && { auth: { terminal: true } }),
    },
    clientInfo: PRODUCT,
    ...(version === 2 && { info: PRODUCT, capabilities: { elicitation, ...(logsIn && { auth: { terminal: {} } }) } }),
  };
}

const sessionCapability =
  (name: string) =>
  ({ capabilities }: AgentFacts) =>
    (capabilities?.sessionCapabilities as Record<string, unknown> | undefined)?.[name];

const FEATURES = {
  list: ["list its sessions", sessionCapability("list")],
  fork: ["fork a session", sessionCapability("fork")],
  delete: ["delete a session", sessionCapability("delete")],
  title: ["give a session a title", sessionCapability("title")],
  directories: ["work in extra directories", sessionCapability("additionalDirectories")],
  logout: ["log out", ({ capabilities }) => capabilities?.auth?.logout],
  authStatus: ["say whether it is logged in", ({ capabilities }) => capabilities?.auth?.status],
  steer: ["take input during a turn", ({ protocolVersion, steers }) => protocolVersion === 2 || steers],
} satisfies Record<string, [string, (facts: AgentFacts) => unknown]>;

export type Feature = keyof typeof FEATURES;

export const supports = (facts: AgentFacts, feature: Feature): boolean => Boolean(FEATURES[feature][1](facts));

export const cannot = (facts: AgentFacts, feature: Feature): string =>
  `${facts.name ?? "The agent"} cannot ${FEATURES[feature][0]}`;

export function requireFeature(facts: AgentFacts, feature: Feature, hint?: string): void {
  if (supports(facts, feature)) return;
  const message = `${cannot(facts, feature)}: it does not advertise that capability.`;
  throw new AcpbusError({ code: "RUNTIME", origin: "acp", detailCode: "CAPABILITY_UNSUPPORTED", message, hint });
}
