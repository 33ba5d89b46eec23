import { failureOf, hasErrno } from "../model/errors.ts";
import { PRODUCT } from "../model/product.ts";
import { type Invocation, parseArguments } from "./arguments.ts";
import { COMMANDS } from "./command-table.ts";
import { Context } from "./context.ts";
import { Output } from "./render/output.ts";

/** Runs one command line, and ends the process. */
export async function main(argv: string[]): Promise<never> {
  const invocation = parseArguments(argv);
  const output = new Output(invocation.flags);
  // A reader that has seen enough, such as `head`, is not an error.
  process.stdout.on("error", (error) => process.exit(hasErrno(error, "EPIPE") ? 0 : 1));
  const code = await run(invocation, output, argv.length === 0).catch((error) => output.failure(failureOf(error)));
  await Promise.all(
    [process.stdout, process.stderr].map(
      (stream) => stream.writableLength > 0 && new Promise((done) => stream.write("", done)),
    ),
  );
  process.exit(code ?? 0);
}

async function run(invocation: Invocation, output: Output, bare: boolean): Promise<number | void> {
  const { command, typed, flags, error } = invocation;
  if (flags.version) return output.write(`${PRODUCT.version}\n`);
  if (flags.help || (bare && process.stdin.isTTY)) return output.write((await import("./help.ts")).helpFor(typed));
  if (error) throw error;
  const context = new Context(invocation, output);
  if (flags.skill) return (await import("./commands/skill.ts")).skill(context);
  const { load, withoutConfig } = COMMANDS[command]!;
  if (!withoutConfig) await context.loadConfig();
  return (await load())(context);
}
