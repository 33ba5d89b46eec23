// Run directories that are growing, damaged or not what they seem, read by the dashboard's topics in this process.
import { execFileSync } from "node:child_process";
import { appendFileSync, symlinkSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { runTopics } from "../../gateways/dashboard/runs.ts";
import { runDirectoryAt } from "../../gateways/dashboard/runs/directory.ts";
import { test } from "../support/sandbox.ts";

const at = "2027-01-02T07:00:00.000Z";
const line = (type, nodeId?, payload = {}, number = 1) =>
  `${JSON.stringify({ at, type, nodeId, attemptId: nodeId && `${nodeId}#${number}`, payload })}\n`;
const step = (nodeId, payload = {}, number = 1) =>
  line("node_started", nodeId, {}, number) + line("node_outcome", nodeId, { outcome: "ok", ...payload }, number);
const START = line("run_started", undefined, { flowName: "café" });

/** Writes a run, and gives a way to subscribe to its topics. `next` waits for a topic's next value. */
async function opened(box, trace, files = {}) {
  const whole = {
    "manifest.json": '{"schema":"acpx.flow-run-bundle.v1"}',
    "flow.json": '{"nodes":{"a":{},"b":{}},"edges":[{"from":"a","to":"b"}]}',
    "projections/live.json": "{}",
    "trace.ndjson": trace,
    ...files,
  };
  for (const [name, content] of Object.entries(whole)) if (content !== undefined) box.write(`run/${name}`, content);
  const topics = runTopics({}, { runDirectory: await runDirectoryAt(box.path("run")) });
  const over = new AbortController();
  onTestFinished(() => over.abort());
  return (name, args = {}) => {
    const values = topics[name](args, over.signal);
    onTestFinished(() => void values.return());
    return { next: async () => (await values.next()).value };
  };
}

const typesIn = ({ moments }) => moments.map(({ type }) => type).join(" ");

test("a run of 10,000 steps that grows sends only what is new, and a line only once it is whole", async ({ box }) => {
  const steps = Array.from({ length: 10_000 }, (_, index) => step("a", {}, index + 1)).join("");
  const run = (await opened(box, START + steps))("run");
  expect((await run.next()).moments).toHaveLength(20_001);
  const more = Buffer.from(line("node_started", "é"));
  const cut = more.indexOf("é") + 1;
  appendFileSync(box.path("run/trace.ndjson"), more.subarray(0, cut));
  expect(await run.next()).toMatchObject({ moments: [], head: { problems: [expect.stringContaining("middle")] } });
  appendFileSync(box.path("run/trace.ndjson"), more.subarray(cut));
  const patch = await run.next();
  expect(patch).toMatchObject({ from: 20_001, moments: [{ nodeId: "é" }], head: { problems: [] }, plan: undefined });
  box.write("run/trace.ndjson", START);
  expect(await run.next()).toMatchObject({ from: 0 });
});

test("a byte order mark, CRLF and a missing last line end change nothing", async ({ box }) => {
  const trace = `\uFEFF${(START + step("a") + line("run_completed")).trim().replaceAll("\n", "\r\n")}`;
  const patch = await (await opened(box, trace, { "flow.json": '\uFEFF{"nodes":{"a":{}}}' }))("run").next();
  expect(typesIn(patch)).toBe("began started ended stopped");
  expect(patch).toMatchObject({ head: { flowName: "café", status: "completed", problems: [] }, plan: { steps: [{}] } });
});

test("what is damaged is named, and the rest is shown", async ({ box }) => {
  const trace = `${START}{"type":"node_sta\n[1]\n${step("b")}`;
  const patch = await (
    await opened(box, trace, { "flow.json": '{"nodes":', "manifest.json": undefined })
  )("run").next();
  expect(typesIn(patch)).toBe("began started ended");
  expect(patch.head.problems.toSorted()).toEqual([
    "flow.json cannot be read: it is not a JSON object in UTF-8.",
    "manifest.json cannot be read: it is missing.",
    "trace.ndjson is damaged: 2 of its lines had to be left out.",
  ]);
});

test("no path or link in a run leads out of its directory, and a pipe holds nothing up", async ({ box }) => {
  const secret = box.write("run-beside/events.ndjson", "secret");
  box.write("run/artifacts/fine.txt", "fine");
  symlinkSync(secret, box.path("run/artifacts/link.txt"));
  execFileSync("mkfifo", [box.path("run/artifacts/pipe")]);
  const payload = {
    promptArtifact: { path: "../run-beside/events.ndjson" },
    stdoutArtifact: { path: secret },
    stderrArtifact: { path: "artifacts/link.txt" },
    rawResponseArtifact: { path: "artifacts/pipe" },
    outputArtifact: { path: "artifacts/fine.txt" },
    sessionId: "../../run-beside",
  };
  const follow = await opened(box, START + step("a", payload));
  const out = expect.stringContaining("leads out of the run's directory");
  expect((await follow("runStep", { attemptId: "a#1" }).next()).texts).toEqual({
    prompt: out,
    stdout: out,
    stderr: out,
    reply: expect.stringContaining("is not a file"),
    output: "fine",
  });
  await expect(follow("runTranscript", { attemptId: "a#1" }).next()).rejects.toThrow("leads out");
});

test("a turn that is still being written is followed, without the turns that its agent replays", async ({ box }) => {
  let seq = 0;
  const message = (method, params) => `${JSON.stringify({ seq: ++seq, at, message: { method, params } })}\n`;
  const ask = (text) => message("session/prompt", { prompt: [{ type: "text", text }] });
  const say = (text) =>
    message("session/update", { update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } } });
  const first = step("a", { sessionId: "s", conversation: { eventStartSeq: 1, eventEndSeq: 2 } });
  const trace = START + first + line("node_started", "b") + line("acp_prompt_prepared", "b", { sessionId: "s" });
  const events = ask("one") + say("1") + say("1 again") + ask("two");
  const follow = await opened(box, trace, { "sessions/s/events.ndjson": events });
  const textsIn = async (topic) => (await topic.next()).items.map(([, { text }]) => text);
  expect(await textsIn(follow("runTranscript", { attemptId: "a#1" }))).toEqual(["one", "1"]);
  const going = follow("runTranscript", { attemptId: "b#1" });
  expect(await textsIn(going)).toEqual(["two"]);
  appendFileSync(box.path("run/sessions/s/events.ndjson"), say("2"));
  expect(await textsIn(going)).toEqual(["2"]);
});

test("what is no run is refused, and so is a page that asks when no directory is open", async ({ box }) => {
  await expect(runDirectoryAt(box.project)).rejects.toThrow("is not the directory of a flow run");
  await expect(runDirectoryAt(box.write("file"))).rejects.toThrow("is not the directory of a flow run");
  await expect(opened(box, START, { "manifest.json": '{"schema":"v2"}' })).rejects.toThrow("has the schema v2");
  expect(() => runTopics({}, {}).run({ runDirectory: box.path("run") })).toThrow("No run directory is open");
});
