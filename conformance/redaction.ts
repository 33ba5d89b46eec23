import type { Caller } from "../model/commands.ts";
import { redactor } from "../model/launch.ts";

/** Hides the caller's secrets, also as JSON spells them, and those that the agent's own command line names. */
export function secretsHider({ env, auth, argv }: Pick<Caller, "env" | "auth" | "argv">): (text: string) => string {
  const named = [...Object.entries(env), ...namedArguments(argv)];
  // Numbered, since a name can occur twice. The redactor tells from the name whether a value is secret.
  const spellings = (pairs: string[][]) =>
    Object.fromEntries(
      pairs
        .flatMap(([name, value]) => [value!, JSON.stringify(value).slice(1, -1)].map((each) => [name, each]))
        .map(([name, value], index) => [`${index} ${name}`, value!]),
    );
  return redactor({ caller: { env: spellings(named), auth: spellings(Object.entries(auth)) } });
}

/** `--flag value`, `name=value` anywhere in a word, and the password of a URL. */
function namedArguments(argv: string[]): string[][] {
  return argv.flatMap((word, index) => [
    ...(/^--[^=]+$/.test(word) && argv[index + 1] ? [[word, argv[index + 1]!]] : []),
    ...Array.from(word.matchAll(/^(--[^=]+)=(.+)$/gs), ([, name, value]) => [name!, value!]),
    ...Array.from(word.matchAll(/(?:^|[?&\s])([\w-]+)=([^?&\s]+)/g), ([, name, value]) => [name!, value!]),
    ...Array.from(word.matchAll(/:\/\/[^/:@]*:([^/@]+)@/g), ([, value]) => ["password", value!]),
  ]);
}
