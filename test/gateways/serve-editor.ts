// An editor of bare frames in front of the real command. Its test fails if a frame is not valid ACP v1.
import { createInterface } from "node:readline";
import { expect, vi } from "vitest";
import { validatorFor } from "../../conformance/runner/schema.ts";
import { test as sandboxTest } from "../support/sandbox.ts";

const problemWith = await validatorFor(1);

export const test = sandboxTest.extend({
  open: async ({ box }, use) => {
    const problems = [];
    await use((args, capabilities) => openEditor(box, args, capabilities, problems));
    expect(problems).toEqual([]);
  },
});

const eventually = (find) => vi.waitUntil(find, { timeout: 60_000, interval: 5 });

async function openEditor(box, args = ["--agent", box.agent, "serve"], clientCapabilities = {}, problems) {
  const running = box.acpbus(args, { input: null, cwd: box.root });
  const frames = [];
  const methods = new Map();
  const handled = new Set();
  createInterface({ input: running.child.stdout }).on("line", (line) => {
    const frame = JSON.parse(line);
    const problem = problemWith(frame, frame.method ? undefined : methods.get(frame.id));
    if (problem) problems.push(problem);
    frames.push(frame);
  });
  const send = (message) => running.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);

  /** Gives the result, or else `{ error }`. */
  function request(method, params) {
    const id = `e${methods.size}`;
    methods.set(id, method);
    send({ id, method, params });
    const answer = eventually(() => frames.find((frame) => frame.id === id));
    return Object.assign(
      answer.then(({ result, error }) => result ?? { error }),
      { id },
    );
  }

  const editor = {
    running,
    frames,
    send,
    request,
    sessionId: "",
    async start(params = {}) {
      const response = await request("session/new", { cwd: box.project, mcpServers: [], ...params });
      editor.sessionId = response.sessionId;
      return response;
    },
    reopen(method, sessionId) {
      editor.sessionId = sessionId;
      return request(method, { sessionId, cwd: box.project, mcpServers: [] });
    },
    ask: (method, params = {}) => request(method, { sessionId: editor.sessionId, ...params }),
    prompt: (text) => editor.ask("session/prompt", { prompt: [{ type: "text", text }] }),
    /** The answer to a prompt. */
    async say(text) {
      const from = frames.length;
      expect(await editor.prompt(text)).toMatchObject({ stopReason: "end_turn" });
      return editor.updates("agent_message_chunk", from).reduce((all, { content }) => all + content.text, "");
    },
    updates: (kind, from = 0) =>
      frames.slice(from).flatMap(({ params }) => (params?.update?.sessionUpdate === kind ? [params.update] : [])),
    /** Prompts as `> text`, answers, and the ends of its own turns as `(reason)`. */
    conversation: () =>
      frames.flatMap(({ params, result }) => {
        const { sessionUpdate, content } = params?.update ?? {};
        if (sessionUpdate === "user_message_chunk") return `> ${content.text}`;
        if (sessionUpdate === "agent_message_chunk") return content.text;
        return result?.stopReason ? `(${result.stopReason})` : [];
      }),
    /** The next request or notification of that method. */
    async next(method) {
      const frame = await eventually(() => frames.find((each) => each.method === method && !handled.has(each)));
      handled.add(frame);
      return frame;
    },
    choose: ({ id }, optionId) => send({ id, result: { outcome: { outcome: "selected", optionId } } }),
    quit() {
      running.child.stdin.end();
      return running;
    },
  };
  const { agentCapabilities } = await request("initialize", { protocolVersion: 1, clientCapabilities });
  return Object.assign(editor, { agentCapabilities });
}
