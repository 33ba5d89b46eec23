import { AGENTS, DEMO_AGENT } from "../../model/agents.ts";
import { usageError } from "../../model/errors.ts";
import { parseArguments } from "../arguments.ts";
import { COMMANDS } from "../command-table.ts";
import type { Context } from "../context.ts";
import { type Flag, type FlagName, FLAGS, GLOBAL_FLAGS } from "../flags.ts";

// Each script only asks `acpbus __complete`, so it never goes out of date. With no answer, the shell completes files.
const SCRIPTS: Record<string, string> = {
  bash: `_acpbus() { local IFS=$'\\n'; COMPREPLY=($(acpbus __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}")); }\ncomplete -o default -F _acpbus acpbus`,
  zsh: `_acpbus() { local -a found; found=(\${(f)"$(acpbus __complete -- "\${(@)words[2,CURRENT]}")"}); compadd -a found || _files; }\ncompdef _acpbus acpbus`,
  fish: `complete -c acpbus -a '(set -l typed (commandline -ct); acpbus __complete -- (commandline -opc)[2..] "$typed")'`,
};

export async function completion({ args: [shell], output }: Context): Promise<void> {
  if (!Object.hasOwn(SCRIPTS, shell!))
    throw usageError(`There is no completion for "${shell}". Choose ${Object.keys(SCRIPTS).join(", ")}.`);
  await output.write(`${SCRIPTS[shell!]}\n`);
}

/** The last argument is the word being typed. */
export async function complete({ args, output }: Context): Promise<void> {
  const typing = args.at(-1) ?? "";
  const matches = new Set(candidates(args.slice(0, -1), typing).filter((word) => word.startsWith(typing)));
  await output.write([...matches].map((word) => `${word}\n`).join(""));
}

function candidates(before: string[], typing: string): string[] {
  const last = before.at(-1);
  const pending: Flag | undefined = Object.entries<Flag>(FLAGS).find(
    ([name, { short }]) => last === `--${name}` || last === `-${short}`,
  )?.[1];
  if (pending?.value) return [...(pending.choices ?? [])];
  const { command, typed, agentName, args } = parseArguments(before);
  if (typing.startsWith("-"))
    return [...(COMMANDS[command]!.flags ?? []), ...(Object.keys(GLOBAL_FLAGS) as FlagName[])].map(
      (name) => `--${name}`,
    );
  const agents = [...Object.keys(AGENTS), DEMO_AGENT];
  if (command === "compare") return agents;
  if (command === "completion") return Object.keys(SCRIPTS);
  if (args.length > 0) return [];
  const visible = Object.entries(COMMANDS)
    .filter(([, spec]) => !spec.hidden && !(agentName && spec.agent === "none"))
    .map(([name]) => name.split(" "));
  if (typed) return visible.flatMap(([group, name]) => (group === typed && name ? [name] : []));
  return [...visible.map(([word]) => word!), ...(agentName ? [] : agents)];
}
