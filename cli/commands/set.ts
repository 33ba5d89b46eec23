import { perform } from "../../client/request.ts";
import type { Settings } from "../../model/settings.ts";
import type { Context } from "../context.ts";
import { idsOf, nearestSession } from "../find-session.ts";
import { workFor } from "../work-options.ts";

export async function setMode(context: Context): Promise<void> {
  const modeId = context.args[0]!;
  const { common } = await configure(context, { mode: modeId });
  await context.output.result({
    json: { action: "mode_set", modeId, ...common },
    text: `mode set: ${modeId}`,
    quiet: modeId,
  });
}

export async function set(context: Context): Promise<void> {
  const [configId, value] = context.args as [string, string];
  const { common, configOptions } = await configure(context, { options: { [configId]: value } });
  await context.output.result(
    configId === "model"
      ? { json: { action: "model_set", modelId: value, ...common }, text: `model set: ${value}`, quiet: value }
      : {
          json: { action: "config_set", configId, value, configOptions, ...common },
          text: `config set: ${configId}=${value} (${configOptions.length} options)`,
          quiet: value,
        },
  );
}

async function configure(context: Context, settings: Settings) {
  const session = await nearestSession(context);
  const before = session.state;
  await perform(session, { kind: "configure", settings, ...(await workFor(context, { directory: before.spec.cwd })) });
  const after = await session.refresh();
  const resumed = after.agent?.pid !== before.agent?.pid && after.acpSessionId === before.acpSessionId;
  return { common: { resumed, ...idsOf(after) }, configOptions: after.facts.configOptions ?? [] };
}
