import { join } from "node:path";
import { usageError } from "../../model/errors.ts";
import { chooseBus } from "../../model/farm/outside-bus.ts";
import { publicAddress } from "../../model/remote-agent.ts";
import { makePrivateDirectory, writePrivateFile } from "../../transport/system/home.ts";
import { DEFAULTS, type Values } from "../config/config.ts";
import { grantTrust } from "../config/trust.ts";
import type { Context } from "../context.ts";

export async function show({ config: { values, global, project }, output }: Context): Promise<void> {
  // These hold secrets.
  const { auth, mcpServers: _, bus, webhooks, ...shown } = values;
  const json = {
    ...shown,
    agents: Object.fromEntries(Object.entries(shown.agents).map(([name, agent]) => [name, withoutSecrets(agent)])),
    bus: chooseBus(undefined, {}, bus)?.servers,
    webhooks: webhooks?.map(({ url, events }) => ({ origin: new URL(url).origin, events })),
    authMethods: Object.keys(auth).sort(),
    paths: { global: global.path, project: project.path },
    loaded: { global: global.text !== undefined, project: project.text !== undefined },
  };
  const text = JSON.stringify(json, null, 2);
  await output.result({ json, text, quiet: text });
}

function withoutSecrets({ url, headers, env, ...agent }: Values["agents"][string]): object {
  const names = (secrets?: object) =>
    secrets && Object.fromEntries(Object.keys(secrets).map((name) => [name, "[redacted]"]));
  return { ...agent, url: url && publicAddress({ url }), headers: names(headers), env: names(env) };
}

export async function init({ home, config: { global }, output }: Context): Promise<void> {
  const path = join(home.root, "config.json");
  const created = global.text === undefined || global.path !== path;
  if (created) {
    makePrivateDirectory(home.root);
    // Ours hides acpx's file from now on, so it starts as a copy of that.
    const values = Object.fromEntries(
      Object.entries({ ...DEFAULTS, ...global.values }).filter(([key]) => key in DEFAULTS),
    );
    writePrivateFile(path, `${JSON.stringify(values, null, 2)}\n`);
  }
  await output.result({
    json: { path, created },
    text: `${created ? "Created" : "Config already exists:"} ${path}`,
    quiet: path,
  });
}

export async function trust({ home, config: { project }, output }: Context): Promise<void> {
  if (project.text === undefined)
    throw usageError(`There is no project config to trust: ${project.path} does not exist.`);
  grantTrust(home, project);
  await output.result({
    json: { action: "project_trusted", path: project.path },
    text: `Trusted ${project.path}`,
    quiet: project.path,
  });
}
