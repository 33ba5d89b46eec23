import { FLOW_COMMANDS } from "./table/flows.ts";
import { HOST_COMMANDS } from "./table/hosts.ts";
import { SESSION_COMMANDS } from "./table/sessions.ts";
import { SETUP_COMMANDS } from "./table/setup.ts";
import { WORK_COMMANDS } from "./table/work.ts";
import type { CommandSpec } from "./table/spec.ts";

export const COMMANDS: Record<string, CommandSpec> = {
  ...WORK_COMMANDS,
  ...SESSION_COMMANDS,
  ...FLOW_COMMANDS,
  ...HOST_COMMANDS,
  ...SETUP_COMMANDS,
};

/** The commands that a word stands for: itself, or a group whose first is its default. */
export const commandsUnder = (word: string): string[] =>
  Object.keys(COMMANDS).filter((name) => name.split(" ")[0] === word);
