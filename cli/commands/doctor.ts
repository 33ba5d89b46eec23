import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { agentByName, installedLaunch } from "../../client/agents.ts";
import { findExecutable } from "../../transport/system/executable.ts";
import { runTrial } from "../../client/compare.ts";
import { checkedPrompt, prepareWork } from "../../client/work.ts";
import { DEMO_AGENT } from "../../model/agents.ts";
import { failureOf } from "../../model/errors.ts";
import { PRODUCT } from "../../model/product.ts";
import { compareVersions } from "../../model/version.ts";
import { OLDEST_FULLY_SUPPORTED } from "../../transport/server/version.ts";
import { acpxHome } from "../../transport/system/home.ts";
import { configuredAgent } from "../config/config.ts";
import type { Context } from "../context.ts";
import { inertLine } from "../../model/inert.ts";
import { describeAgent } from "./agents.ts";

interface Finding {
  status: "ok" | "warn" | "fail";
  detail: string;
  fix?: string;
}

const ok = (detail: string): Finding => ({ status: "ok", detail });

/** In order: later checks use what earlier ones have loaded. One that throws has failed. */
const CHECKS: Record<string, (context: Context) => Finding | undefined | Promise<Finding | undefined>> = {
  node() {
    const supported = compareVersions(process.versions.node, "20.19.0") >= 0;
    return supported
      ? ok(process.version)
      : { status: "fail", detail: process.version, fix: "Install Node 20.19 or later." };
  },
  async config(context) {
    await context.loadConfig();
    const files = [context.config.global, context.config.project].filter(({ text }) => text !== undefined);
    return ok(files.map(({ path }) => path).join(", ") || "no files; the defaults apply");
  },
  async bus(context) {
    const { server, version } = (await (await context.buses()).local()).record;
    const detail = `nats-server ${server.version}, supervisor ${version}`;
    if (version !== PRODUCT.version)
      return { status: "warn", detail, fix: `This CLI is ${PRODUCT.version}. Run \`acpbus supervisor stop\`.` };
    if (compareVersions(server.version, OLDEST_FULLY_SUPPORTED) >= 0) return ok(detail);
    return {
      status: "warn",
      detail,
      fix: "A power cut can lose this version's last writes. Install nats-server 2.10 or later.",
    };
  },
  async store(context) {
    const { root } = context.home;
    await (await (await context.buses()).local()).requireRoom(0);
    return statSync(root).mode & 0o022
      ? { status: "fail", detail: `others can write to ${root}`, fix: `Run chmod 700 on it.` }
      : ok(root);
  },
  async farm(context) {
    const buses = await context.buses();
    if (!buses.membership) return undefined;
    const { hosts } = (await buses.farm()).roster;
    return ok(`${hosts.filter(({ state }) => state === "online").length} of ${hosts.length} hosts online`);
  },
  offer({ config, home }) {
    const offer = config?.own.offer;
    if (!offer) return undefined;
    const missing = offer.roots.find((root) => !existsSync(root.replace(/^~/, homedir())));
    if (missing)
      return {
        status: "fail",
        detail: `the root ${missing} does not exist`,
        fix: "Make it, or take it out of the offer.",
      };
    const unknown = offer.agents.find((name) => {
      const agent = configuredAgent(config.own, name);
      return agent.argv?.[0] === name
        ? !findExecutable(name, process.env.PATH ?? "")
        : !installedLaunch(agent, home, process.env.PATH);
    });
    if (unknown)
      return {
        status: "warn",
        detail: `the agent ${unknown} is not installed`,
        fix: "Check its name; `acpbus agents` lists them.",
      };
    return ok(offer.agents.join(", "));
  },
  async turn(context) {
    const prepare = async () => ({
      kind: "prompt" as const,
      prompt: checkedPrompt("echo ok"),
      ...(await prepareWork(agentByName(DEMO_AGENT), {})),
    });
    const { reply, outcome } = await runTrial(
      { agent: DEMO_AGENT, cwd: context.cwd },
      prepare,
      { sessions: () => context.sessions() },
      new AbortController().signal,
    );
    return reply === "ok"
      ? ok("the scripted demo agent answers")
      : { status: "fail", detail: outcome.error?.message ?? reply, fix: outcome.error?.hint };
  },
  agent(context) {
    if (!context.config) return undefined;
    const { name, installed, installsItself, command, install } = describeAgent(
      context,
      context.config.values.defaultAgent,
    );
    if (installed || installsItself) return ok(`${name}: ${install ?? command}`);
    return { status: "fail", detail: `the default agent, ${name}, is not installed`, fix: install };
  },
  acpx() {
    const folder = join(acpxHome(), "sessions");
    return existsSync(folder)
      ? ok(`${folder} can be brought over with \`acpbus sessions import --from-acpx\``)
      : undefined;
  },
};

export async function doctor(context: Context): Promise<number> {
  const checks: (Finding & { name: string })[] = [];
  for (const [name, check] of Object.entries(CHECKS)) {
    try {
      const finding = await check(context);
      if (finding) checks.push({ name, ...finding });
    } catch (error) {
      const { message, hint } = failureOf(error);
      checks.push({ name, status: "fail", detail: message, fix: hint });
    }
  }
  const healthy = checks.every(({ status }) => status !== "fail");
  const lines = checks.flatMap(({ name, status, detail, fix }) => [
    `${status.padEnd(4)}  ${name.padEnd(6)}  ${inertLine(detail)}`,
    ...(fix ? [`${" ".repeat(14)}${fix}`] : []),
  ]);
  await context.output.result({
    json: { action: "doctor", ok: healthy, checks },
    text: lines,
    quiet: healthy ? "ok" : "fail",
  });
  return healthy ? 0 : 1;
}
