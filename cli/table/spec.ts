import type { Context } from "../context.ts";
import type { COMMAND_FLAGS } from "../flags.ts";

/** Gives the exit code; nothing means 0. */
export type Handler = (context: Context) => Promise<number | void>;

export interface CommandSpec {
  /** `<required>`, `[optional]`, and `...` for any number. */
  args?: string;
  flags?: (keyof typeof COMMAND_FLAGS)[];
  summary: string;
  examples?: string[];
  /** `none`: it is not about one agent. `added`: acpx has no such verb, so after an agent it may be prompt text. */
  agent?: "none" | "added";
  /** With this flag the verb is meant, whatever words follow it. */
  marker?: keyof typeof COMMAND_FLAGS;
  hidden?: true;
  /** It works even when a config file is broken. */
  withoutConfig?: true;
  /** Loaded on demand, so that each command pays only for what it uses. */
  load(): Promise<Handler>;
}

export const from =
  <Name extends string>(module: () => Promise<NoInfer<Record<Name, Handler>>>, name: Name) =>
  async () =>
    (await module())[name];
