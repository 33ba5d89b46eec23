import fc from "fast-check";
import { expect, test } from "vitest";
import { validatorFor } from "../../conformance/runner/schema.ts";
import { Narrator } from "../../gateways/editor/narrator.ts";
import { Questions } from "../../gateways/editor/questions.ts";
import { handshake, sessionPage } from "../../gateways/editor/responses.ts";
import { Updates } from "../../gateways/editor/updates.ts";
import { wireEvent } from "../../model/wire.ts";

const problemWith = await validatorFor(1);
const problemOf = (notification) => problemWith({ jsonrpc: "2.0", ...JSON.parse(JSON.stringify(notification)) });
const isValid = (update) => !problemOf({ method: "session/update", params: { sessionId: "", update } });
const updatesFor = (capabilities = {}) => new Updates("ours", { capabilities, isValid, note() {} });

const wire = (from, message, requestId = "turn") =>
  wireEvent(from, [{ message, line: JSON.stringify(message) }], requestId);
const said = (update) => wire("agent", { method: "session/update", params: { sessionId: "theirs", update } });
const prompted = (text, method = "session/prompt") =>
  wire("client", { id: 1, method, params: { prompt: [{ type: "text", text }] } });
function told(events, standing = "other") {
  const narrator = new Narrator(updatesFor(), {});
  return events.flatMap((event) => narrator.tell(event, standing)).map(({ params }) => params.update);
}

const NEEDS = {
  notice: "notices",
  compaction_update: "compaction",
  compaction_summary_chunk: "compaction",
  plan_update: "plan",
  plan_removed: "plan",
  subagent_update: "subagents",
  session_message: "subagents",
  session_message_chunk: "subagents",
};
const OTHER_KINDS = [
  "agent_message_chunk",
  "tool_call",
  "tool_call_update",
  "plan",
  "config_option_update",
  "state_update",
];
const text = { type: "text", text: "a" };
const mostly = (...values) =>
  fc.oneof({ arbitrary: fc.constantFrom(...values), weight: 6 }, fc.jsonValue({ maxDepth: 1 }));
const anyUpdate = fc.record({
  sessionUpdate: fc.constantFrom(...Object.keys(NEEDS), ...OTHER_KINDS),
  content: mostly(
    text,
    [text],
    [
      { type: "content", content: text },
      { type: "terminal", terminalId: "t" },
    ],
  ),
  plan: mostly({ type: "items", planId: "p", entries: [] }, { type: "markdown", planId: "p", content: "a" }),
  entries: mostly([], [{ content: "a", priority: "urgent", status: "pending" }]),
  configOptions: mostly([{ id: "b", name: "b", type: "boolean", currentValue: true }]),
  status: mostly("completed", "cancelled"),
  severity: mostly("info"),
  _meta: mostly(undefined, { terminal_info: {} }),
  replaces: fc.constantFrom(undefined, true),
  ...Object.fromEntries(
    ["title", "toolCallId", "messageId", "planId", "compactionId"].map((key) => [key, mostly("a")]),
  ),
  sessionId: mostly("child"),
});

test("whatever an agent sends, the editor gets valid v1 that it has asked for", () => {
  const seen = new Set();
  const offered = fc.subarray(["notices", "compaction", "plan", "subagents"]);
  const holds = fc.property(offered, fc.array(anyUpdate), (names, all) => {
    const has = (name) => (names.includes(name) ? {} : undefined);
    const session = { notices: has("notices"), compaction: has("compaction") };
    const updates = updatesFor({ session, plan: has("plan"), subagents: has("subagents") });
    for (const notification of all.flatMap((update) => updates.notifications(update, "theirs"))) {
      const { sessionId, update } = notification.params;
      const kind = update.sessionUpdate;
      seen.add(kind);
      expect([problemOf(notification), sessionId]).toEqual([undefined, "ours"]);
      if (NEEDS[kind]) expect(names).toContain(NEEDS[kind]);
      if (kind.startsWith("tool_call")) expect(JSON.stringify(update)).not.toContain("terminal");
      if (kind === "config_option_update") expect(update.configOptions).toEqual([]);
    }
  });
  fc.assert(holds, { seed: 8, numRuns: 150 });
  expect([...seen]).toEqual(expect.arrayContaining(Object.keys(NEEDS)));
});

test("a tool call loses only the field that is not valid", () => {
  const call = { sessionUpdate: "tool_call", toolCallId: "a", title: "look", kind: "read" };
  expect(told([said({ ...call, status: "thinking", locations: [{ path: "/a" }, { line: 1 }] })])).toEqual([
    { ...call, locations: [{ path: "/a" }] },
  ]);
});

test("a terminal is shown as its output, which stays text", () => {
  const content = [{ type: "terminal", terminalId: "t" }];
  const call = said({ sessionUpdate: "tool_call", toolCallId: "a", title: "run", content });
  const shown = (events) => told(events).map((update) => update.content.map((item) => item.content.text));
  const read = wire("agent", { id: 7, method: "terminal/output", params: { terminalId: "t" } });
  expect(shown([call, read, wire("client", { id: 7, result: { output: "```\n# a\n" } })])).toEqual([
    [],
    ["````\n```\n# a\n````"],
  ]);
  const end = { sessionUpdate: "tool_call_update", toolCallId: "a", status: "completed", rawOutput: { output: "own" } };
  expect(shown([call, said(end)])).toEqual([[], ["```\nown\n```"]]);
});

test("a prompt is told once, however it is retried or steered", () => {
  const steer = (words, taken) => [
    { type: "turn.steering", requestId: words, into: "turn" },
    prompted(words, "_session/steering"),
    { type: "turn.steered", requestId: words, taken },
  ];
  const events = [prompted("first"), prompted("first"), ...steer("taken", true), ...steer("queued", false)];
  const prompts = (standing) => told(events, standing).map(({ content }) => content.text);
  expect(prompts("other")).toEqual(["first", "taken"]);
  expect(prompts("own")).toEqual(["taken"]);
});

test("only the editor's own questions, and those that wait for anybody, are put to it", async () => {
  const [asked, answers] = [[], []];
  const request = async (_method, { toolCall }) => (
    asked.push(toolCall.toolCallId),
    { outcome: { outcome: "cancelled" } }
  );
  const questions = new Questions({ client: { request } }, updatesFor(), { mayDecide: async () => true }, (answer) =>
    answers.push(answer),
  );
  const cases = {
    own: { isOwn: true },
    other: {},
    waiting: { waits: true },
    parent: { isOwn: true, waits: true, forParent: true },
  };
  for (const [id, { isOwn = false, waits, forParent }] of Object.entries(cases)) {
    const question = { id, forParent, request: { toolCall: { toolCallId: id }, options: [] } };
    questions.take({ type: "permission.asked", requestId: "turn", question, waits }, isOwn);
  }
  questions.put();
  await new Promise(setImmediate);
  expect(answers).toMatchObject([{ questionId: "own", answer: "cancel" }]);
  expect(asked).toEqual(["own", "waiting"]);
});

test("the pages of the list hold each session once", () => {
  const all = Array.from({ length: 250 }, (_, n) => ({
    spec: { id: n.toString(16).padStart(16, "0"), cwd: "/" },
    facts: {},
    lastUsedAt: n % 7,
  }));
  const pages = [sessionPage(all, {})];
  while (pages.at(-1).nextCursor) pages.push(sessionPage(all, { cursor: pages.at(-1).nextCursor }));
  expect(pages.map(({ sessions }) => sessions.length)).toEqual([100, 100, 50]);
  expect(new Set(pages.flatMap(({ sessions }) => sessions.map(({ sessionId }) => sessionId))).size).toBe(250);
  expect(() => sessionPage(all, { cursor: "2" })).toThrow("not a cursor");
});

test("an agent that has run before is advertised as it is", () => {
  expect(handshake({ capabilities: { promptCapabilities: { audio: true } } }).agentCapabilities).toMatchObject({
    promptCapabilities: { image: false, audio: true, embeddedContext: false },
    mcpCapabilities: { http: false },
  });
});
