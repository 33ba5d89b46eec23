import { expect, test } from "vitest";
import { AGENTS } from "../../model/agents.ts";
import { failureOfAgentError, replyOf, replyOfFailure } from "../../model/reply.ts";
import { TurnTracker } from "../../model/turn-tracker.ts";

const text = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "quota used up" } };
const command = { sessionUpdate: "tool_call", toolCallId: "1", kind: "execute" };
const commandDone = { sessionUpdate: "tool_call_update", toolCallId: "1", status: "completed" };

function after(...updates) {
  const tracker = new TurnTracker();
  for (const update of updates) tracker.observe(update);
  return tracker;
}

test("only an internal error before any output may be retried", () => {
  const retryable = (code, tracker) =>
    replyOfFailure(failureOfAgentError({ code, message: "no" }, ""), tracker).retryable;
  expect(retryable(-32603, after())).toBe(true);
  expect([retryable(-32602, after()), retryable(-32603, after(text)), retryable(-32603, after(command))]).not.toContain(
    true,
  );
});

test("a turn looks unfinished without text, or with a tool call open", () => {
  const trackers = [after(), after(text, command), after(text, command, commandDone)];
  expect(trackers.map(({ looksUnfinished }) => looksUnfinished)).toEqual([true, true, false]);
});

test("a cancel taints an agent that leaves commands running, if one was running", () => {
  const taints = (tracker, quirks) => replyOf({ stopReason: "cancelled" }, tracker, quirks, 0).taintsAgent;
  const { quirks } = AGENTS.codex;
  expect(taints(after(command), quirks)).toBe(true);
  expect([taints(after(command, commandDone), quirks), taints(after(command), {})]).toEqual([false, false]);
});

test("a model error that the agent passes off as a normal end fails the turn", () => {
  const status = { sessionUpdate: "session_info_update", _meta: { threadStatus: { type: "systemError" } } };
  const outcome = (tracker, quirks) => replyOf({ stopReason: "end_turn" }, tracker, quirks, 0).outcome;
  expect(outcome(after(text, status), AGENTS.codex.quirks).error.message).toContain("quota used up");
  expect(outcome(after(), { silenceIsError: true }).error.detailCode).toBe("MODEL_ERROR");
  expect(outcome(after(), {}).status).toBe("completed");
});

test.each([
  [{ code: -32000 }, { detailCode: "AUTH_REQUIRED", hint: "log in" }],
  [{ code: -32002 }, { code: "NO_SESSION" }],
  [{ code: -32002, data: { uri: "file:///a" } }, { code: "RUNTIME" }],
  [{ code: -32603, data: { details: "disk full" } }, { message: "no: disk full" }],
])("the agent's error %j becomes %j", (error, failure) => {
  expect(failureOfAgentError({ ...error, message: "no" }, "log in")).toMatchObject(failure);
});
