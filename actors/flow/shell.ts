import { existsSync } from "node:fs";
import { resolve } from "node:path";
import * as z from "zod/mini";
import { runtimeError } from "../../model/errors.ts";
import type { RunShell, ShellActionExecution, ShellActionResult } from "../../model/flow/types.ts";
import { MAX_MESSAGE_BYTES, MAX_TIMER_MS } from "../../model/limits.ts";
import { checked, text } from "../../model/schemas.ts";
import type { Nursery, SpawnOptions } from "../../transport/system/nursery.ts";
import { outputEnded } from "../../transport/system/output-ended.ts";

export type ShellPlace = Omit<SpawnOptions, "stdin"> & { nursery: Nursery };

const word = z.pipe(z.union([z.string(), z.number(), z.boolean()]), z.transform(String));

const specSchema = z.object({
  command: text,
  args: z.optional(z.array(word)),
  cwd: z.optional(z.string()),
  env: z.optional(z.record(z.string(), z.optional(word))),
  stdin: z.optional(z.string()),
  shell: z.optional(z.union([z.boolean(), text])),
  allowNonZeroExit: z.optional(z.boolean()),
  timeoutMs: z.optional(z.number().check(z.gte(0), z.lte(MAX_TIMER_MS))),
  maxBufferBytes: z.optional(z.number().check(z.gte(0))),
});

export const checkedSpec = (spec: unknown): ShellActionExecution =>
  checked(specSchema, spec, (problem) => runtimeError("FLOW_INVALID", `Invalid shell command: ${problem}`));

export const describeCommand = ({ command, args = [] }: Pick<ShellActionExecution, "command" | "args">): string =>
  [command, ...args.map((arg) => JSON.stringify(arg))].join(" ");

/** Resolves once the command and all that it started have gone. */
export async function runCommand(
  spec: ShellActionExecution,
  place: ShellPlace,
  signal: AbortSignal,
): ReturnType<RunShell> {
  const { command, args = [], stdin, shell, timeoutMs } = spec;
  const [{ nursery, umask }, cwd, began] = [place, resolve(place.cwd, spec.cwd ?? "."), Date.now()];
  const limit = Math.min(spec.maxBufferBytes ?? Infinity, MAX_MESSAGE_BYTES / 4);
  const env = Object.fromEntries(
    Object.entries({ ...place.env, ...spec.env }).filter(([, value]) => value !== undefined),
  ) as ShellPlace["env"];
  const argv = shell ? [shell === true ? "/bin/sh" : shell, "-c", [command, ...args].join(" ")] : [command, ...args];
  if (!existsSync(cwd)) throw runtimeError("CWD_MISSING", `The directory ${cwd} does not exist.`);
  signal.throwIfAborted();
  const tree = nursery.newTree();
  const { child } = await nursery.spawn(tree, argv, { cwd, env, umask, stdin: "pipe" });
  // A command may exit without reading its input.
  child.stdin!.on("error", () => {}).end(stdin);
  let [timedOut, overflowed] = [false, ""];
  const stop = () => void tree.end();
  const [stdout, stderr] = (["stdout", "stderr"] as const).map((name) => {
    const [chunks, size] = [[] as Buffer[], { bytes: 0 }];
    child[name]!.on("data", (chunk: Buffer) => {
      if ((size.bytes += chunk.length) <= limit) chunks.push(chunk);
      else if (!overflowed && (overflowed = name)) stop();
    });
    return () => Buffer.concat(chunks).toString();
  }) as [() => string, () => string];
  const timer = timeoutMs ? setTimeout(() => ((timedOut = true), stop()), timeoutMs) : undefined;
  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();
  const exit = await outputEnded(child);
  clearTimeout(timer);
  signal.removeEventListener("abort", stop);
  await tree.end();
  nursery.forget(tree);
  signal.throwIfAborted();
  if (overflowed)
    throw runtimeError(
      "FLOW_OUTPUT_INVALID",
      `Shell action exceeded maxBuffer (${limit} bytes) on ${overflowed}`,
      "Send the output to a file.",
    );
  const output = { stdout: stdout(), stderr: stderr() };
  const result: ShellActionResult = {
    command,
    args,
    cwd,
    ...output,
    combinedOutput: output.stdout + output.stderr,
    exitCode: exit.code,
    signal: exit.signal,
    durationMs: Date.now() - began,
  };
  return { ...result, timedOut };
}
