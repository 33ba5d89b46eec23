import { delimiter } from "node:path";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { Caller, Work } from "../model/commands.ts";
import { usageError } from "../model/errors.ts";
import { numericVariable } from "../model/launch.ts";
import { DEFAULT_APPROVAL_MS, formatBytes, MAX_MESSAGE_BYTES, MAX_TIMER_MS } from "../model/limits.ts";
import type { Permissions } from "../model/permissions.ts";
import { REMOTE_AGENT_VARIABLE, requireSecure } from "../model/remote-agent.ts";
import { homeAt } from "../transport/system/home.ts";
import { identify } from "../transport/system/process-table.ts";
import { currentUmask } from "../transport/system/umask.ts";
import { launchOf } from "./agents.ts";
import type { AgentChoice } from "../model/agents.ts";
import type { ConnectOptions, WorkOptions } from "./options.ts";
import { underParent } from "./parent.ts";

export const DEFAULT_TTL_MS = 300_000;

type Given = WorkOptions & Omit<ConnectOptions, "bus"> & Pick<Permissions, "asks" | "elicits">;

/** With no `agent` it is remote work, which takes nothing from the caller but its options. */
export async function prepareWork(agent: AgentChoice | undefined, given: Given): Promise<Omit<Work, "kind">> {
  const {
    fs = true,
    terminal = true,
    authPolicy = "skip",
    ttlMs = DEFAULT_TTL_MS,
    timeoutMs,
    retries,
    settleMs,
    verbose,
    protocol,
  } = given;
  if (protocol !== undefined && protocol !== 1 && protocol !== 2) throw usageError("The protocol must be 1 or 2.");
  const { approvalTimeoutMs = DEFAULT_APPROVAL_MS } = given;
  for (const [name, ms] of Object.entries({
    ttl: ttlMs,
    "approval timeout": approvalTimeoutMs,
    timeout: timeoutMs,
    settle: settleMs,
  })) {
    if (ms !== undefined && !(ms >= 0 && ms <= MAX_TIMER_MS))
      throw usageError(`The ${name} must be between 0 and 24 days.`);
  }
  const permissions: Permissions = {
    mode: given.permissionMode ?? "approve-reads",
    nonInteractive: given.nonInteractivePermissions ?? "deny",
    waitMs: given.nonInteractivePermissions === "wait" ? approvalTimeoutMs : undefined,
    policy: given.permissionPolicy && (await import("../model/rules/schema.ts")).checkPolicy(given.permissionPolicy),
    asks: given.asks,
    elicits: given.elicits,
    asker: given.asks || given.elicits ? identify(process.pid) : undefined,
  };
  return {
    options: await underParent({
      permissions,
      fs,
      terminal,
      authPolicy,
      ttlMs,
      timeoutMs,
      retries,
      settleMs,
      verbose,
      protocol,
    }),
    caller: agent && (await prepareCaller(agent, given)),
  };
}

export async function prepareCaller(agent: AgentChoice, given: Given): Promise<Caller> {
  const env = Object.fromEntries(
    Object.entries({ ...(given.env ?? process.env), ...agent.env }).filter(([, value]) => value !== undefined),
  ) as Caller["env"];
  // Checked here, where the error reaches the person who set them.
  for (const name of ["STARTUP_TIMEOUT_MS", "MAX_ACP_MESSAGE_BYTES", "TERMINAL_MAX_OUTPUT_BYTES"])
    numericVariable(env, name);
  const { argv, extraPath } = await launchOf(agent, homeAt(given.home), env.PATH, given.onProgress ?? (() => {}));
  if (extraPath) env.PATH = [env.PATH, extraPath].filter(Boolean).join(delimiter);
  const { remote, protocol } = agent;
  const caller = {
    argv,
    env,
    umask: currentUmask(),
    mcpServers: given.mcpServers ?? [],
    auth: given.auth ?? {},
    protocol,
  };
  if (!remote) return caller;
  requireSecure(remote);
  return {
    ...caller,
    env: { ...env, [REMOTE_AGENT_VARIABLE]: JSON.stringify(remote) },
    mcpServers: remote.mcpServers ? caller.mcpServers : [],
    withheld: (["fs", "terminal"] as const).filter((service) => !remote[service]),
  };
}

export const promptLimit = (): number =>
  Math.min(numericVariable(process.env, "QUEUE_MAX_REQUEST_BYTES") || Infinity, MAX_MESSAGE_BYTES);

export function promptTooLarge() {
  const hint = "Put the content in a file, and tell the agent its path.";
  return usageError(`The prompt is larger than the limit of ${formatBytes(promptLimit())}.`, hint, "PROMPT_TOO_LARGE");
}

export function checkedPrompt(prompt: string | ContentBlock[]): ContentBlock[] {
  const blocks: ContentBlock[] = typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt;
  if (blocks.every((block) => block.type === "text" && block.text.trim() === "")) {
    throw usageError("The prompt is empty.", "Give it as words, on stdin, or with `-f <file>`.");
  }
  if (Buffer.byteLength(JSON.stringify(blocks)) > promptLimit()) throw promptTooLarge();
  return blocks;
}
