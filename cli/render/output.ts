import { once } from "node:events";
import { ERROR_CODES, type Failure } from "../../model/errors.ts";
import type { Flags } from "../flags.ts";
import { inert, inertLine } from "../../model/inert.ts";

export type Format = "text" | "json" | "quiet";

/** A command's result in each format. With no `quiet`, that format prints nothing. */
export interface Result {
  json: unknown;
  text: string | string[];
  quiet?: string | string[];
}

/** Stdout and stderr, by the rules of the chosen format. */
export class Output {
  format: Format;
  private readonly strict: boolean;

  constructor(flags: Flags) {
    this.format = flags.json ? "json" : flags.format === "junit" ? "text" : (flags.format ?? "text");
    this.strict = flags["json-strict"] === true && this.format === "json";
  }

  get canAsk(): boolean {
    return !this.strict && process.stderr.isTTY && process.stdin.isTTY;
  }

  /** Resolves when the reader is ready for more. */
  async write(text: string): Promise<void> {
    if (text !== "" && !process.stdout.write(text)) await once(process.stdout, "drain");
  }

  result({ json, text, quiet = [] }: Result): Promise<void> {
    if (this.format === "json") return this.write(`${JSON.stringify(json)}\n`);
    const lines = [this.format === "text" ? text : quiet]
      .flat()
      .map((line) => `${line}\n`)
      .join("");
    // Quiet output in a pipe is data.
    return this.write(this.format === "quiet" && !process.stdout.isTTY ? lines : inert(lines));
  }

  /** Context for a person. Scripts that asked for quiet get none. */
  banner(line: string): void {
    if (this.format !== "quiet") this.note(line);
  }

  /** Explains a wait, so it is shown even in quiet format where a person is watching. */
  progress(line: string): void {
    if (this.format !== "quiet" || process.stderr.isTTY) this.note(line);
  }

  note(line: string): void {
    this.stderr(`[acpbus] ${inertLine(line)}\n`);
  }

  stderr(text: string): void {
    if (!this.strict) process.stderr.write(text);
  }

  /** Reports a failure, and gives its exit code. */
  async failure(failure: Failure, sessionId = "unknown"): Promise<number> {
    const { code, detailCode, message, hint, origin = "runtime", retryable } = failure;
    if (this.format === "json") {
      const data = { acpxCode: code, detailCode, origin, retryable, sessionId };
      const error = { code: ERROR_CODES[code].rpc, message: [message, hint].filter(Boolean).join("\n"), data };
      await this.write(`${JSON.stringify({ jsonrpc: "2.0", id: null, error })}\n`);
    } else if (this.format === "quiet")
      this.note(`error: ${[code, detailCode, message, hint].filter(Boolean).join(" ")}`);
    else this.stderr(inert(`${message}\n${hint ? `hint: ${hint}\n` : ""}`));
    return ERROR_CODES[code].exit;
  }
}
