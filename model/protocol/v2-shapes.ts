// ACP v2's values in the spelling of v1, which is the one that the rest of acpbus reads. Fields that are not named pass through.
import type { ToolCallContent } from "@agentclientprotocol/sdk";
import { parsePatch } from "diff";
import { RULE_KINDS } from "../permissions.ts";
import { isObject, objectsIn } from "../wire.ts";

export type Fields = Record<string, unknown>;

export const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {});

export function handshakeOf({ info, capabilities, authMethods, ...rest }: Fields): Fields {
  const { session, auth } = fieldsOf(capabilities);
  const { prompt, mcp, ...optional } = fieldsOf(session);
  const switches = (given: unknown) =>
    Object.fromEntries(Object.entries(fieldsOf(given)).map(([key, value]) => [key, value != null]));
  const methods = objectsIn(authMethods).map(({ methodId, env, ...method }) => ({
    ...method,
    id: methodId,
    ...(Array.isArray(env) && { env: Object.fromEntries(objectsIn(env).map(({ name, value }) => [name, value])) }),
  }));
  return {
    ...rest,
    agentInfo: info,
    authMethods: methods,
    agentCapabilities: {
      promptCapabilities: switches(prompt),
      mcpCapabilities: switches(mcp),
      sessionCapabilities: { list: {}, resume: {}, close: {}, ...optional },
      auth: { ...fieldsOf(auth), ...(methods.length > 0 && { logout: {} }) },
    },
  };
}

export function withConfigOptions(holder: Fields): Fields {
  if (!Array.isArray(holder.configOptions)) return holder;
  const grouped = ({ groupId, ...choice }: Fields) => (groupId === undefined ? choice : { group: groupId, ...choice });
  const configOptions = objectsIn(holder.configOptions).map(({ configId, ...option }) => ({
    id: configId,
    ...option,
    ...(Array.isArray(option.options) && { options: objectsIn(option.options).map(grouped) }),
  }));
  return { ...holder, configOptions };
}

const CLEARED: Fields = {
  title: "",
  kind: "other",
  status: "pending",
  content: [],
  locations: [],
  rawInput: {},
  rawOutput: "",
};
const STATUSES: Fields = {
  pending: "pending",
  paused: "pending",
  completed: "completed",
  failed: "failed",
  cancelled: "failed",
};

/** In v2 a null clears a field, where in v1 it keeps it. */
export function toolCallOf(patch: Fields): Fields {
  const call = Object.fromEntries(Object.entries(patch).map(([key, value]) => [key, value ?? CLEARED[key]]));
  if (call.status !== undefined) call.status = STATUSES[String(call.status)] ?? "in_progress";
  if (call.kind !== undefined && !RULE_KINDS.some((kind) => kind === call.kind)) call.kind = "other";
  if (call.content !== undefined) call.content = objectsIn(call.content).flatMap(toolContentOf);
  return call;
}

/** A v2 diff lists its files and has one patch for all. Each hunk becomes a diff, so that distant lines do not look adjacent. */
export function toolContentOf(item: Fields): ToolCallContent[] {
  if (item.type !== "diff") return [item as ToolCallContent];
  const changes = objectsIn(item.changes);
  const files = filesOf(fieldsOf(item.patch).text);
  return changes.flatMap(({ path, oldPath, operation }, index) => {
    const names = (file: (typeof files)[number]) =>
      [file.newFileName, file.oldFileName].map((name) => name?.replace(/^[ab]\//, ""));
    const file =
      files.find((each) => names(each).includes(String(path))) ??
      (files.length === changes.length ? files[index] : undefined);
    const diffs = (file?.hunks.length ? file.hunks : [{ lines: [] }]).map(({ lines }): ToolCallContent => {
      const side = (sign: string) =>
        lines.flatMap((line) => (line[0] === sign || line[0] === " " ? `${line.slice(1)}\n` : [])).join("");
      return { type: "diff", path: String(path), oldText: operation === "add" ? null : side("-"), newText: side("+") };
    });
    // The rules must see the file that a move takes away.
    return operation === "move" ? [{ type: "diff", path: String(oldPath), newText: "" }, ...diffs] : diffs;
  });
}

function filesOf(patch: unknown): ReturnType<typeof parsePatch> {
  try {
    return typeof patch === "string" ? parsePatch(patch) : [];
  } catch {
    // The files are still named, and the patch is in the raw line.
    return [];
  }
}

/** `isAnnounced`: whether that tool call has been described already. */
export function permissionRequestOf(
  params: Fields,
  fallbackId: string,
  isAnnounced: (toolCallId: unknown) => boolean,
): Fields {
  const { subject, title, options, ...rest } = params;
  const { type, toolCall, command, cwd, toolCallId = fallbackId } = fieldsOf(subject);
  const given = type === "tool_call" ? toolCallOf(fieldsOf(toolCall)) : undefined;
  // A title is free text, so no kind is ever guessed from it.
  const call = given
    ? { ...(!isAnnounced(given.toolCallId) && { title, kind: "other" }), ...given }
    : type === "command"
      ? { toolCallId: toolCallId ?? fallbackId, title, kind: "execute", rawInput: { command, cwd } }
      : { toolCallId: fallbackId, title, kind: "other" };
  const known = objectsIn(options).filter(({ kind }) => /^(allow|reject)_(once|always)$/.test(String(kind)));
  return { ...rest, toolCall: call, options: known };
}
