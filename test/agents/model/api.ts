// The shape that each model API's file fills in.
import type { Answer, Conversation } from "./script.ts";

export interface ModelApi<Request> {
  path: RegExp;
  read(request: Request): Conversation;
  /** The answer as server-sent events. An event with a `type` is also named by it. */
  events(answer: Answer, id: string, request: Request): (object | string)[];
  /** How many events of a text answer to send for the text to be under way but unfinished. */
  openingEvents: number;
  /** The answer to a request that did not ask for a stream. */
  body?(answer: Answer, id: string, request: Request): object;
  badRequest(message: string): object;
}

export type Content = string | { text?: string }[] | null | undefined;

export const plainText = (content: Content): string =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");
