import type { Context } from "../context.ts";
import { nearestSession } from "../find-session.ts";
import { table } from "../render/table.ts";

export async function commands(context: Context): Promise<void> {
  const { commands: offered = [] } = (await nearestSession(context)).state.facts;
  const rows = offered.map(({ name, input, description }) => [`/${name}`, input?.hint, description]);
  await context.output.result({
    json: offered,
    text: rows.length > 0 ? table(["command", "input", "description"], rows) : "The agent has listed no commands",
    quiet: offered.map(({ name }) => name),
  });
}
