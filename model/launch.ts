import type { Caller, Job } from "./commands.ts";
import { usageError } from "./errors.ts";

/** Variables that shells, terminals and job runners change between two runs of one command. */
const SHELL_NOISE =
  /^(_|_.*|ACPBUS_(PARENT|PROCESS_TREE)|PWD|OLDPWD|SHLVL|LINES|COLUMNS|PS\d|TERM.*|COLORTERM|NO_COLOR|FORCE_COLOR|WINDOWID|STY|TMUX.*|GPG_TTY|SSH_(CLIENT|CONNECTION|TTY)|XDG_SESSION_.*|(ITERM|KITTY|WEZTERM|ALACRITTY|KONSOLE|GNOME_TERMINAL|VSCODE|WT|ZELLIJ|STARSHIP|ATUIN|PARALLEL|HYPERFINE)_.*|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|INIT_CWD|npm_.*|GITHUB_(ACTION.*|ENV|OUTPUT|PATH|STATE|STEP_SUMMARY))$/;

const SECRET_NAME = /KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR)|COOKIE/i;
const ENDPOINT_NAME = /URL|ENDPOINT|PROXY|PROFILE|^(CODEX_)?HOME$|CONFIG_DIR/i;

export type LaunchDifference = "none" | "environment" | "identity";

/**
 * Whether an agent that was started for `running` can serve `next`.
 * `identity` means that it would act with another caller's credentials or against another endpoint.
 */
export function launchDifference(running: Job, next: Job): LaunchDifference {
  const [a, b] = [running.caller, next.caller];
  const changed = Object.keys({ ...a.env, ...b.env }).filter(
    (name) => a.env[name] !== b.env[name] && !SHELL_NOISE.test(name),
  );
  const differs = (part: (work: Job) => unknown) => JSON.stringify(part(running)) !== JSON.stringify(part(next));
  if (changed.some((name) => SECRET_NAME.test(name) || ENDPOINT_NAME.test(name))) return "identity";
  if (differs(({ caller }) => [caller.auth, caller.mcpServers, caller.lent])) return "identity";
  const relaunch = differs(({ caller, options }) => [
    caller.argv,
    caller.umask,
    caller.withheld,
    options.fs,
    options.terminal,
  ]);
  return changed.length > 0 || relaunch ? "environment" : "none";
}

/** Hides the caller's secrets in text that an agent printed, before that text is stored. */
export function redactor({ caller }: { caller: Pick<Caller, "env" | "auth"> }): (text: string) => string {
  const named = Object.entries(caller.env).filter(([name]) => SECRET_NAME.test(name));
  const secrets = [...named.map(([, value]) => value), ...Object.values(caller.auth)]
    .filter((value) => value.length >= 6)
    .sort((a, b) => b.length - a.length);
  return (text) => secrets.reduce((result, secret) => result.replaceAll(secret, "[redacted]"), text);
}

export const authVariable = (methodId: string): string => methodId.toUpperCase().replaceAll(/[^A-Z0-9]+/g, "_");

/** Reads `ACPBUS_<name>`, or acpx's spelling of it. */
export function productVariable(env: Record<string, string | undefined>, name: string): string | undefined {
  return env[`ACPBUS_${name}`] || env[`ACPX_${name}`] || undefined;
}

export function numericVariable(env: Record<string, string | undefined>, name: string): number | undefined {
  const text = productVariable(env, name);
  if (text === undefined) return undefined;
  if (!/^\d{1,15}$/.test(text)) throw usageError(`ACPBUS_${name} must be a whole number, not "${text}".`);
  return Number(text);
}

/** The caller's environment, plus each auth secret under the names that agents look for. */
export function agentEnvironment({ caller }: Pick<Job, "caller">): Record<string, string> {
  const secrets = Object.entries(caller.auth).map(([id, secret]) => [authVariable(id), secret] as const);
  for (const [name, secret] of Object.entries(caller.env)) {
    const method = /^(?:ACPBUS|ACPX)_AUTH_(.+)$/.exec(name)?.[1];
    if (method && secret) secrets.push([method, secret]);
  }
  const offered = secrets.flatMap(([method, secret]) => [
    [method, secret],
    [`ACPX_AUTH_${method}`, secret],
  ]);
  return { ...Object.fromEntries(offered), ...caller.env };
}
