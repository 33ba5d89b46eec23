import { withOneShot } from "../../client/one-shot.ts";
import { AcpbusError } from "../../model/errors.ts";
import { assignment } from "../arguments.ts";
import type { Context } from "../context.ts";
import { readPrompt } from "../prompt-input.ts";
import { EXIT_INTERRUPTED, showTurn } from "../show-turn.ts";
import { requireDirectory, sessionOptions, settingsOf, workFor } from "../work-options.ts";

export async function exec(context: Context): Promise<number> {
  requireExec(context);
  const options = sessionOptions(context);
  const settings = {
    ...settingsOf(context),
    options: Object.fromEntries(
      (context.flags["config-option"] ?? []).map((pair) => assignment("config-option", pair)),
    ),
  };
  const prompt = await readPrompt(context, context.args);
  const work = await workFor(context, { interactive: true });
  const spec = { agent: context.agent.key, cwd: context.cwd, options };
  const { route } = context;
  // On the bus the agent does not go with this process, so a job runner's signal must cancel it too.
  if (route.onBus || settings.delegate || work.options.parent)
    for (const signal of ["SIGTERM", "SIGHUP"])
      process.on(signal, () => process.emit("SIGINT") || process.exit(EXIT_INTERRUPTED));
  return withOneShot(spec, { kind: "prompt", prompt, settings, ...work }, route, (submit) =>
    showTurn(context, submit, { owned: true }),
  );
}

export function requireExec(context: Context): void {
  const { values, own } = context.config;
  if (values.disableExec) {
    const hint = "Use a session instead: `sessions new`, then a prompt.";
    throw new AcpbusError({
      code: "EXEC_DISABLED",
      origin: "cli",
      message: "One-shot prompts are disabled by `disableExec` in the config.",
      hint,
    });
  }
  if (own.disableExec) context.requireTrust("switches `disableExec` off");
  requireDirectory(context);
}
