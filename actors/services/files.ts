import { closeSync, constants, mkdirSync, openSync } from "node:fs";
import { readFile, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { type ReadTextFileRequest, RequestError, type WriteTextFileRequest } from "@agentclientprotocol/sdk";
import { hasErrno } from "../../model/errors.ts";
import { formatBytes, MAX_MESSAGE_BYTES } from "../../model/limits.ts";
import { withUmask } from "../../transport/system/umask.ts";
import { confine } from "./confine.ts";
import { requirePermission } from "./permissions.ts";
import type { ServiceScope } from "./scope.ts";

// A link put in place after the check is not followed, and a pipe cannot hang the call.
const SAFELY = constants.O_NOFOLLOW | constants.O_NONBLOCK;

export async function readTextFile(
  scope: ServiceScope,
  { path, line, limit }: ReadTextFileRequest,
  signal: AbortSignal,
): Promise<{ content: string }> {
  const real = confine(scope.turn().gate.place, path);
  await requirePermission(
    scope,
    "fs/read_text_file",
    {
      kind: "read",
      title: `read ${path}`,
      input: { path },
      paths: [path],
    },
    { signal },
  );
  requireUnmoved(scope, path, real);
  let content: string;
  try {
    content = await readText(real);
  } catch (error) {
    if (!hasErrno(error, "ENOENT")) throw error;
    if (scope.quirks().missingFileReadsEmpty) return { content: "" };
    throw RequestError.resourceNotFound(path);
  }
  if (line == null && limit == null) return { content };
  const first = Math.max(1, line ?? 1) - 1;
  return {
    content: content
      .split("\n")
      .slice(first, limit == null ? undefined : first + limit)
      .join("\n"),
  };
}

export async function writeTextFile(
  scope: ServiceScope,
  { path, content }: WriteTextFileRequest,
  signal: AbortSignal,
): Promise<void> {
  const real = confine(scope.turn().gate.place, path);
  const preview = async () => [
    { type: "diff" as const, path, oldText: await readText(real).catch(() => null), newText: content },
  ];
  await requirePermission(
    scope,
    "fs/write_text_file",
    { kind: "edit", title: `write ${path}`, input: { path }, paths: [path] },
    { preview, signal },
  );
  requireUnmoved(scope, path, real);
  const flag = constants.O_WRONLY | constants.O_CREAT | SAFELY;
  withUmask(scope.umask, () => {
    mkdirSync(dirname(real), { recursive: true });
    closeSync(openSync(real, flag));
  });
  await writeFile(real, content, { flag: flag | constants.O_TRUNC });
}

/** A person may take minutes to answer, and a link can be changed meanwhile. */
function requireUnmoved(scope: ServiceScope, path: string, real: string): void {
  if (confine(scope.turn().gate.place, path) !== real)
    throw new Error(`Path changed while permission was asked: ${path}`);
}

async function readText(path: string): Promise<string> {
  if ((await stat(path)).size > MAX_MESSAGE_BYTES)
    throw new Error(`${path} is larger than ${formatBytes(MAX_MESSAGE_BYTES)}`);
  // Fatal, because an agent that edits text with replacement characters would write them back.
  return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(
    await readFile(path, { flag: constants.O_RDONLY | SAFELY }),
  );
}
