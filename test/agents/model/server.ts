// A scripted model on loopback that speaks every API the adapters use.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { anthropicMessages } from "./anthropic-messages.ts";
import type { ModelApi } from "./api.ts";
import { geminiGenerate } from "./gemini-generate.ts";
import { openaiChat } from "./openai-chat.ts";
import { openaiResponses } from "./openai-responses.ts";
import { type Move, nextMove, REFUSAL_MESSAGE } from "./script.ts";

export interface ScriptedModel {
  url: string;
  /** Every move so far, oldest first. */
  moves: Move["kind"][];
  /** The body of each request that offered tools, which leaves out side calls. */
  requests: object[];
  close(): void;
}

type Heard = Pick<ScriptedModel, "moves" | "requests">;

const apis: ModelApi<unknown>[] = [openaiResponses, anthropicMessages, geminiGenerate, openaiChat];

export async function startModel(): Promise<ScriptedModel> {
  const heard: Heard = { moves: [], requests: [] };
  const server = createServer((request, response) => {
    respond(request, response, heard).catch((error: unknown) => {
      console.error(`The scripted model could not answer ${request.url}:`, error);
      response.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    ...heard,
    close: () => server.close().closeAllConnections(),
  };
}

async function respond(request: IncomingMessage, response: ServerResponse, heard: Heard): Promise<void> {
  const [path = ""] = (request.url ?? "").split("?");
  const api = apis.find((candidate) => candidate.path.test(path));
  if (!api || request.method !== "POST")
    return sendJson(response, 404, { error: { message: `No script for ${path}` } });

  const body = (await json(request)) as { stream?: boolean };
  const conversation = api.read(body);
  const move = nextMove(conversation);
  const id = randomBytes(8).toString("hex");
  heard.moves.push(move.kind);
  if (conversation.tools.length > 0) heard.requests.push(body);
  if (move.kind === "refuse") return sendJson(response, 400, api.badRequest(REFUSAL_MESSAGE));
  if (move.kind === "stall") {
    return sendEvents(
      response,
      api.events({ kind: "text", text: "Let me think" }, id, body).slice(0, api.openingEvents),
    );
  }
  const wantsStream = body.stream || path.includes(":stream");
  if (!wantsStream && api.body) return sendJson(response, 200, api.body(move, id, body));
  sendEvents(response, api.events(move, id, body));
  response.end();
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

function sendEvents(response: ServerResponse, events: (object | string)[]): void {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) {
    if (typeof event === "object" && "type" in event) response.write(`event: ${event.type}\n`);
    response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
  }
}
