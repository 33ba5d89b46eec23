import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { Quirks } from "../quirks.ts";
import { type Action, kindFromTitle } from "../permissions.ts";
import { isObject, objectsIn, textOf } from "../wire.ts";
import { shellQuote } from "./shell-line.ts";

const PATH_KEY = /^(paths?|files?|.*_paths?|.*Paths?|filepath|filename|source|destination)$/;

/** What a tool call would do. Adapters put its paths and command in different places, so all of them are read. */
export function actionOf(call: ToolCallUpdate, quirks: Quirks, announced?: ToolCallUpdate): Action {
  const versions = announced ? [call, announced] : [call];
  const latest = <Key extends keyof ToolCallUpdate>(key: Key) => call[key] ?? announced?.[key] ?? undefined;
  const title = String(latest("title") ?? "tool");
  const kind = String(latest("kind") ?? kindFromTitle(title));
  const inputs = versions.map(({ rawInput }) => rawInput).filter(isObject);
  const given = inputs.map(commandIn).find(Boolean);
  const stated = objectsIn(latest("content")).map((item) => quirks.directoryNote?.exec(textOf(item.content))?.[1]);
  const cwd = [...inputs.flatMap((input) => [input.cwd, input.workdir, input.directory]), ...stated].find(
    (value) => typeof value === "string" && value,
  );
  // Some editing tools have a `command` too, which names an operation.
  const runs = kind === "execute" || (kind === "other" && given !== undefined);
  return {
    kind,
    title,
    input: latest("rawInput"),
    paths: [...new Set(versions.flatMap(pathsIn))],
    command: runs ? (given ?? (quirks.commandInTitle ? title : undefined)) : undefined,
    cwd: cwd as string | undefined,
  };
}

const isText = (value: unknown): value is string => typeof value === "string" && value !== "";

function commandIn({ command, cmd, args }: Record<string, unknown>): string | undefined {
  const given = command ?? cmd;
  const rest = Array.isArray(args) ? args.map((arg) => shellQuote(String(arg))) : [];
  if (Array.isArray(given)) return [...given.map((word) => shellQuote(String(word))), ...rest].join(" ") || undefined;
  return isText(given) ? [given, ...rest].join(" ") : undefined;
}

function pathsIn({ locations, content, rawInput }: ToolCallUpdate): string[] {
  const input = isObject(rawInput) ? rawInput : {};
  // A patch: its changes by path or as a list, where a move also names its target.
  const changes = isObject(input.changes)
    ? Object.entries(input.changes).map(([path, change]) => ({ path, change }))
    : objectsIn(input.changes ?? input.files);
  const diffs = objectsIn(content).filter(({ type }) => type === "diff");
  const holders = [input, ...objectsIn(locations), ...diffs, ...changes];
  const nested = [...diffs, ...changes].flatMap((holder) => Object.values(holder).filter(isObject));
  return [...holders, ...nested].flatMap((holder) =>
    Object.entries(holder).flatMap(([key, value]) => (PATH_KEY.test(key) ? [value].flat().filter(isText) : [])),
  );
}
