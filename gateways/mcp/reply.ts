import type { CallToolResult } from "@modelcontextprotocol/server";
import type { Failure } from "../../model/errors.ts";

/** Agents cut or refuse long tool results, each in its own way. */
export const PAGE_CHARS = 16_000;
export const PAGE_ROWS = 50;
const LINE_CHARS = 200;
const FAILURE_CHARS = 2000;

/** Some clients show a model only the text and others only the data, so each says everything. */
export interface Reply {
  text: string;
  data: Record<string, unknown>;
  /** The call to make next. */
  next?: string;
  failure?: Failure;
}

export function resultOf({ text, data, next, failure }: Reply): CallToolResult {
  const error = failure && errorOf(failure);
  const shown = [text, error && `Error: ${error.message}`, error?.hint, next].filter(Boolean).join("\n\n");
  return {
    content: [{ type: "text", text: shown }],
    structuredContent: { ...data, next, error },
    isError: error !== undefined,
  };
}

export function errorOf({ code, detailCode, message, hint }: Failure) {
  return { code, detailCode, message: cut(message, FAILURE_CHARS), hint: hint && cut(hint, FAILURE_CHARS) };
}

/** A stretch of a text. It never ends between the halves of a character. */
export function pageOf(whole: string, offset = 0, size = PAGE_CHARS) {
  const end = offset + size + (whole.codePointAt(offset + size - 1)! > 0xffff ? 1 : 0);
  return { text: whole.slice(offset, end), totalChars: whole.length, nextOffset: end < whole.length ? end : undefined };
}

export function rowsOf<Row>(all: Row[], offset = 0) {
  const end = offset + PAGE_ROWS;
  return { rows: all.slice(offset, end), total: all.length, nextOffset: end < all.length ? end : undefined };
}

export const callOf = (tool: string, args: object): string => `call ${tool} with ${JSON.stringify(args)}`;

export const oneLine = (text: string): string => cut(text, LINE_CHARS).replaceAll(/\s+/g, " ").trim();

function cut(whole: string, size: number): string {
  const { text, nextOffset } = pageOf(whole, 0, size);
  return nextOffset ? `${text}…` : text;
}
