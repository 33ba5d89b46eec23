import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ndJsonStream } from "@agentclientprotocol/sdk";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, onTestFinished } from "vitest";
import { serveDemoAgent } from "../../conformance/demo/agent.ts";
import { Store } from "../../conformance/demo/store.ts";

/** The client's end of a demo agent in this process. */
export function inProcess(home) {
  const [toAgent, toClient] = [new TransformStream(), new TransformStream()];
  void serveDemoAgent(ndJsonStream(toClient.writable, toAgent.readable), new Store(home));
  return ndJsonStream(toAgent.writable, toClient.readable);
}

export function scratch() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "acpbus-demo-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  mkdirSync(join(root, "work"));
  return { root, home: join(root, "home"), cwd: join(root, "work") };
}

const ajv = new Ajv2020({
  strict: false,
  validateFormats: false,
  validateSchema: false,
  inlineRefs: false,
  code: { optimize: false },
});
const definitions = {};
for (const version of [1, 2]) {
  const path = `../../node_modules/@agentclientprotocol/sdk/schema/v${version}/schema.unstable.json`;
  const { $defs } = JSON.parse(readFileSync(new URL(path, import.meta.url), "utf8"));
  ajv.addSchema({ $defs }, `v${version}`);
  definitions[version] = $defs;
}

function violations(version, method, isResult, value) {
  if (method.startsWith("_")) return [];
  const all = definitions[version];
  const name = Object.keys(all).find((key) => all[key]["x-method"] === method && key.endsWith("Response") === isResult);
  const validate = ajv.getSchema(`v${version}#/$defs/${name}`)!;
  return validate(value) ? [] : [{ method, value }];
}

type Frame = ReturnType<typeof JSON.parse>;

export const text = (words) => [{ type: "text", text: words }];
export const choose = (optionId) => () => ({ outcome: { outcome: "selected", optionId } });

/** A client of bare frames, with a session. The test fails if the agent sends a frame that its schema refuses. */
export async function connect(
  version,
  { place = scratch(), capabilities = {}, answer = (_params): unknown => undefined, session = {} } = {},
) {
  const stream = inProcess(place.home);
  const writer = stream.writable.getWriter();
  const frames = [] as Frame[];
  const invalid: unknown[] = [];
  const methods: string[] = [];
  const waiting = new Set<() => void>();
  const send = (frame) => writer.write({ jsonrpc: "2.0", ...frame });
  onTestFinished(() => expect(invalid).toEqual([]));

  void stream.readable.pipeTo(
    new WritableStream({
      write(frame: Frame) {
        frames.push(frame);
        if (frame.method) invalid.push(...violations(version, frame.method, false, frame.params));
        else if (!frame.error) invalid.push(...violations(version, methods[frame.id], true, frame.result));
        const result = frame.method && "id" in frame && answer(frame.params);
        if (result) void send({ id: frame.id, result });
        if (frame.method === "$/cancel_request")
          void send({ id: frame.params.requestId, error: { code: -32800, message: "Cancelled" } });
        for (const check of waiting) check();
      },
    }),
  );

  const until = (matches, from = 0) =>
    new Promise<Frame>((found) => {
      const check = () => {
        const frame = frames.slice(from).find(matches);
        if (frame && waiting.delete(check)) found(frame);
      };
      waiting.add(check);
      check();
    });

  async function request(method, params = {}) {
    const id = methods.push(method) - 1;
    void send({ id, method, params });
    const { result, error } = await until((frame) => !frame.method && frame.id === id, frames.length);
    if (error) throw error;
    return result;
  }

  const hello =
    version === 1 ? { clientCapabilities: capabilities } : { capabilities, info: { name: "test", version: "1" } };
  const info = await request("initialize", { protocolVersion: version, ...hello });
  const where = { cwd: place.cwd, mcpServers: [] };
  const { sessionId } = await request("session/new", { ...where, ...session });
  const updates = (from = 0) => frames.slice(from).flatMap((frame) => frame.params?.update ?? []);

  async function turn(prompt, id = sessionId) {
    const from = frames.length;
    const isOwn = (frame) => frame.params?.sessionId === id;
    const response = await request("session/prompt", {
      sessionId: id,
      prompt: Array.isArray(prompt) ? prompt : text(prompt),
    });
    const idle = version === 2 && (await until((frame) => isOwn(frame) && frame.params.update?.state === "idle", from));
    const own = frames.slice(from).flatMap((frame) => (isOwn(frame) && frame.params.update) || []);
    const said = own.flatMap((update) => (update.sessionUpdate === "agent_message_chunk" ? update.content.text : []));
    return { ...response, ...(idle && idle.params.update), text: said.join(""), updates: own, kinds: own.map(kindOf) };
  }

  const asked = (method = "session/request_permission") => until((frame) => frame.method === method);
  return { ...place, place, info, sessionId, where, frames, methods, send, request, until, asked, updates, turn };
}

export const kindOf = (update) => (update.sessionUpdate === "state_update" ? update.state : update.sessionUpdate);
