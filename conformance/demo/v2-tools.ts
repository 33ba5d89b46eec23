// v2 has no client files or terminals: the agent asks permission, then does the work.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { constants } from "node:fs";
import { mkdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { RequestError, type ToolCall } from "@agentclientprotocol/sdk";
import { hasErrno } from "../../model/errors.ts";
import { formatBytes, MIB } from "../../model/limits.ts";
import { isWithin } from "../../model/rules/place.ts";
import { shellQuote } from "../../model/rules/shell-line.ts";
import { homeAt } from "../../transport/system/home.ts";
import { outputEnded } from "../../transport/system/output-ended.ts";
import { placeAt } from "../../transport/system/place.ts";
import type { Turn } from "./turn.ts";
import { type CommandResult, isAllowed, unawaited, unlessAborted } from "./wire.ts";

const MAX_FILE_BYTES = 32 * MIB;
const MAX_OUTPUT_BYTES = MIB;
// A link put in place after the check is not followed, and a pipe cannot hang the call.
const SAFELY = constants.O_NOFOLLOW | constants.O_NONBLOCK;

export async function read(turn: Turn, call: ToolCall, path: string): Promise<string> {
  const real = await permittedFile(turn, call, path);
  const stats = await stat(real).catch((error: unknown) => {
    throw hasErrno(error, "ENOENT") ? RequestError.resourceNotFound(path) : error;
  });
  if (!stats.isFile()) throw new Error(`Not a regular file: ${path}`);
  if (stats.size > MAX_FILE_BYTES) throw new Error(`File is larger than ${formatBytes(MAX_FILE_BYTES)}: ${path}`);
  return readFile(real, { encoding: "utf8", flag: constants.O_RDONLY | SAFELY });
}

export async function write(turn: Turn, call: ToolCall, path: string, content: string): Promise<void> {
  const real = await permittedFile(turn, call, path);
  await mkdir(dirname(real), { recursive: true });
  await writeFile(real, content, { flag: constants.O_WRONLY | constants.O_CREAT | constants.O_TRUNC | SAFELY });
}

export async function run(turn: Turn, call: ToolCall, program: string, args: string[]): Promise<CommandResult> {
  const { id: sessionId, cwd } = turn.session;
  const command = [program, ...args].map(shellQuote).join(" ");
  const subject = { type: "command", command, cwd, toolCallId: call.toolCallId };
  await requirePermission(turn, call, { title: call.title, subject });

  const child = spawn(program, args, { cwd, stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn");
  const terminalId = `terminal-${randomUUID()}`;
  const show = (sessionUpdate: string, fields: object) =>
    unawaited(
      turn.wire.client.notify("session/update", { sessionId, update: { sessionUpdate, terminalId, ...fields } }),
    );
  show("terminal_update", { command, cwd });
  unawaited(turn.updateTool(call, { content: [{ type: "terminal", terminalId }] }));

  const chunks: Buffer[] = [];
  let room = MAX_OUTPUT_BYTES;
  const take = (data: Buffer) => {
    if (room === 0) return;
    const chunk = data.subarray(0, room);
    room -= chunk.length;
    chunks.push(chunk);
    show("terminal_output_chunk", { data: chunk.toString("base64") });
  };
  const streams = [child.stdout.on("data", take), child.stderr.on("data", take)];
  const ended = outputEnded(child);
  await unlessAborted(ended, turn.signal).catch(() => (child.kill("SIGKILL"), ended));
  for (const stream of streams) stream.destroy();
  const exitStatus = { exitCode: child.exitCode, signal: child.signalCode };
  show("terminal_update", { exitStatus });
  return { ...exitStatus, output: Buffer.concat(chunks).toString() };
}

/** Checked twice: a person may take minutes to answer, and a link can be changed meanwhile. */
async function permittedFile(turn: Turn, call: ToolCall, path: string): Promise<string> {
  const real = confined(turn, path);
  await requirePermission(turn, call, turn.wire.permissionFor(call));
  if (confined(turn, path) !== real) throw new Error(`Path changed while permission was asked: ${path}`);
  return real;
}

function confined({ session }: Turn, path: string): string {
  const place = placeAt(session.cwd, homeAt());
  const roots = [place.cwd, ...session.facts.additionalDirectories.flatMap((root) => place.real(root, "/") ?? [])];
  const real = place.real(path, "/");
  if (real === undefined) throw new Error(`Path cannot be resolved: ${path}`);
  if (!roots.some((root) => isWithin(root, real))) throw new Error(`Path is outside the session's directory: ${path}`);
  if (place.isProtected(real)) throw new Error(`Path is inside acpbus's own state or config: ${path}`);
  return real;
}

async function requirePermission(turn: Turn, call: ToolCall, about: object): Promise<void> {
  if (!isAllowed(await turn.askPermission(about))) throw new Error(`Permission denied for ${call.title}`);
  await turn.updateTool(call, { status: "in_progress" });
  turn.signal.throwIfAborted();
}
