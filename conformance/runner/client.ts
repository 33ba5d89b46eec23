import { existsSync, readFileSync, statSync } from "node:fs";
import type { PermissionOption } from "@agentclientprotocol/sdk";
import { MAX_MESSAGE_BYTES } from "../../model/limits.ts";
import { responseFor } from "../../model/permissions.ts";
import { isWithin, type Place } from "../../model/rules/place.ts";
import { objectsIn, type RpcMessage } from "../../model/wire.ts";
import { homeAt } from "../../transport/system/home.ts";
import { placeAt } from "../../transport/system/place.ts";
import type { CasePermissionMode, Protocol } from "../format.ts";
import type { Reply } from "./connection.ts";
import { at } from "./values.ts";

/** acpx's code for a refused file call. */
const DENIED = -32001;

export interface FileCall extends Reply {
  method: string;
  sessionId: unknown;
  path: string | undefined;
  content: unknown;
}

const failure = (code: number, message: string): Reply => ({ error: { code, message } });

/** Answers the agent's requests. What the agent writes is kept in memory, so that no file of the user's can change. */
export class Client {
  readonly fileCalls: FileCall[] = [];
  hasRefused = false;
  private readonly place: Place;
  private readonly approves: boolean;
  private readonly offersFiles: boolean;
  private readonly written = new Map<string, string>();

  constructor(cwd: string, mode: CasePermissionMode, protocol: Protocol) {
    this.place = placeAt(cwd, homeAt());
    this.approves = mode === "approve-all";
    this.offersFiles = protocol === 1;
  }

  serve({ method, params }: RpcMessage): Reply {
    if (method === "session/request_permission") {
      this.hasRefused ||= !this.approves;
      const options = objectsIn<PermissionOption>(at(params, "options")).filter(({ kind }) => typeof kind === "string");
      return { result: responseFor(this.approves ? "allow_once" : "reject_once", options) };
    }
    if (!this.offersFiles || (method !== "fs/read_text_file" && method !== "fs/write_text_file"))
      return failure(-32601, "Method not found");
    const [named, content] = [at(params, "path"), at(params, "content")];
    const path = typeof named === "string" ? this.locate(named) : undefined;
    const reply = this.serveFile(method, path, params);
    this.fileCalls.push({ method, sessionId: at(params, "sessionId"), path, content, ...reply });
    return reply;
  }

  locate(path: string): string | undefined {
    return this.place.real(path, this.place.cwd);
  }

  /** The file as the agent would read it through us. */
  contentOf(path: string): string | undefined {
    const written = this.written.get(path);
    if (written !== undefined || !existsSync(path)) return written;
    const stats = statSync(path);
    return stats.isFile() && stats.size <= MAX_MESSAGE_BYTES ? readFileSync(path, "utf8") : undefined;
  }

  private serveFile(method: string, path: string | undefined, params: unknown): Reply {
    if (path === undefined) return failure(-32602, "Invalid params: path");
    if (!this.approves || !isWithin(this.place.cwd, path) || this.place.isProtected(path)) {
      this.hasRefused = true;
      return failure(DENIED, `Permission denied: ${path}`);
    }
    if (method === "fs/read_text_file") return this.read(path, params);
    const content = at(params, "content");
    if (typeof content !== "string") return failure(-32602, "Invalid params: content");
    this.written.set(path, content);
    return { result: {} };
  }

  private read(path: string, params: unknown): Reply {
    let content: string | undefined;
    try {
      content = this.contentOf(path);
    } catch (error) {
      return failure(-32603, String(error));
    }
    if (content === undefined) return failure(-32002, `Resource not found: ${path}`);
    const first = Math.max(Number(at(params, "line") ?? 1) - 1, 0);
    const lines = content.split(/(?<=\n)/).slice(first, first + Number(at(params, "limit") ?? Infinity));
    return { result: { content: lines.join("") } };
  }
}
