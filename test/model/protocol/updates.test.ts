import fc from "fast-check";
import { expect, test } from "vitest";
import { TextRenderer } from "../../../cli/render/text.ts";
import { AnswerText } from "../../../model/answer-text.ts";
import { Edge } from "../../../model/protocol/edge.ts";
import { updatedToolCall } from "../../../model/tool-calls.ts";
import { entryText, Transcript } from "../../../model/transcript.ts";
import { messagesOf, rawLinesOf, wireEvent } from "../../../model/wire.ts";
import { connected, SEED, text } from "./support.ts";

const words = fc.string({ unit: fc.constantFrom("a", "b", "é"), maxLength: 3 });
const list = (item) => fc.array(item, { maxLength: 12 });
const chunk = (messageId, said) => ({ sessionUpdate: "agent_message_chunk", messageId, content: text(said) });
const answerOf = (frames) => {
  const answer = new AnswerText();
  answer.add(frames.map(({ message }) => message));
  return answer.text;
};

test("chunks append to a message, a value replaces it, null clears it and an omitted one keeps it", () => {
  const patch = fc.oneof(
    fc.record({ chunk: words }),
    fc.record({ content: fc.oneof(fc.array(words, { maxLength: 2 }), fc.constantFrom(null, undefined)) }),
  );
  fc.assert(
    fc.property(list(list(patch)), fc.boolean(), (messages, revises) => {
      const { update, frames } = connected();
      const expected = messages.map((patches, messageId) => {
        update(chunk(messageId, "<"));
        return patches.reduce((said, { chunk: more, content }) => {
          if (more !== undefined) return (update(chunk(messageId, more)), said + more);
          update({ sessionUpdate: "agent_message", messageId, content: content && content.map(text) });
          return content === undefined ? said : (content ?? []).join("");
        }, "<");
      });
      // An earlier message is replaced where it stands.
      if (revises && expected[0])
        update({ sessionUpdate: "agent_message", messageId: 0, content: [text((expected[0] = "!"))] });
      expect(answerOf(frames)).toBe(expected.join(""));
      const transcript = new Transcript();
      transcript.add({ at: 0, events: [wireEvent("agent", frames, "request")] });
      expect(transcript.entries.map(entryText).join("").replaceAll(" ", "")).toBe(expected.join(""));
    }),
    SEED,
  );
});

test("a late chunk joins its own message, and chunks that name none stay where they came", () => {
  const { update, frames } = connected(1);
  for (const [messageId, said] of [
    [undefined, "1"],
    ["a", "2"],
    ["b", "4"],
    [undefined, "5"],
    ["a", "3"],
    [null, "6"],
  ])
    update(chunk(messageId, said));
  expect(answerOf(frames)).toBe("123456");
});

test("a finished tool call has the fields and the content that its patches come to", () => {
  const maybe = (value) => fc.option(value, { nil: null });
  const patch = fc.oneof(
    fc.record({ append: words }),
    fc.record(
      { title: maybe(words), kind: maybe(fc.constantFrom("read", "edit")), content: maybe(list(words)) },
      { requiredKeys: [] },
    ),
  );
  const item = (said) => ({ type: "content", content: text(said) });
  fc.assert(
    fc.property(list(patch), (patches) => {
      const { read } = connected();
      const expected = { title: "first", kind: "fetch", content: [] };
      const seen = [read({ sessionUpdate: "tool_call_update", toolCallId: "t", ...expected })];
      for (const { append, ...given } of patches) {
        if (append !== undefined) {
          seen.push(read({ sessionUpdate: "tool_call_content_chunk", toolCallId: "t", content: item(append) }));
          expected.content = [...expected.content, item(append)];
          continue;
        }
        if (given.content) given.content = given.content.map(item);
        seen.push(read({ sessionUpdate: "tool_call_update", toolCallId: "t", ...given }));
        for (const [key, value] of Object.entries(given))
          expected[key] = value ?? { title: "", kind: "other", content: [] }[key];
      }
      seen.push(read({ sessionUpdate: "tool_call_update", toolCallId: "t", status: "completed" }));
      expect(seen.map(({ sessionUpdate }) => sessionUpdate).lastIndexOf("tool_call")).toBe(0);
      expect(seen.reduce(updatedToolCall, undefined)).toMatchObject({ ...expected, status: "completed" });
    }),
    SEED,
  );
});

test("a terminal's output reaches its tool call whole, wherever its bytes were cut", () => {
  fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), fc.nat(), (output, pick) => {
      const { read } = connected();
      const bytes = Buffer.from(output);
      const cut = pick % (bytes.length + 1);
      const call = { sessionUpdate: "tool_call_update", toolCallId: "t" };
      read({ sessionUpdate: "terminal_update", terminalId: "x", output: { data: bytes.toString("base64", 0, cut) } });
      read({ ...call, content: [{ type: "terminal", terminalId: "x" }] });
      read({ sessionUpdate: "terminal_output_chunk", terminalId: "x", data: bytes.toString("base64", cut) });
      expect(read({ ...call, status: "completed" }).content).toEqual([{ type: "content", content: text(output) }]);
    }),
    SEED,
  );
});

test.each([1, 2])("in v%i no subagent, however deep, speaks for the session or ends its turn", (version) => {
  const step = fc.record({ by: fc.nat(), does: fc.constantFrom("spawn", "say", "work"), said: words });
  fc.assert(
    fc.property(list(step), (steps) => {
      const { edge, update, frames } = connected(version);
      edge.outgoing({ id: 1, method: "session/prompt", params: {} });
      const [sessions, spoken] = [["root"], []];
      for (const { by, does, said } of steps) {
        const speaker = sessions[by % sessions.length];
        if (does === "spawn") {
          sessions.push(`child-${sessions.length}`);
          update({ sessionUpdate: "subagent_update", sessionId: sessions.at(-1) }, speaker);
        } else if (does === "say") {
          spoken.push([speaker, said]);
          update(chunk(speaker, said), speaker);
        } else if (speaker !== "root")
          for (const state of ["running", "idle"]) update({ sessionUpdate: "state_update", state }, speaker);
      }
      const nested = frames.flatMap(({ message: { params } }) =>
        params.update.update?.content
          ? [[params.sessionId, params.update.sessionId, params.update.update.content.text]]
          : [],
      );
      expect(nested).toEqual(spoken.filter(([who]) => who !== "root").map((each) => ["root", ...each]));
      expect(answerOf(frames)).toBe(spoken.flatMap(([who, said]) => (who === "root" ? said : [])).join(""));
      if (version === 2)
        expect(edge.incoming({ line: "", message: { id: 1, result: { messageId: "m" } } })).not.toBeInstanceOf(Array);
      expect(edge.isPrompting).toBe(true);
    }),
    SEED,
  );
});

test("whatever an update holds, its line is kept exactly, and it can be rendered", () => {
  const kinds =
    `agent_message agent_thought agent_message_chunk tool_call_update tool_call_content_chunk terminal_update
    terminal_output_chunk plan plan_update notice compaction_update compaction_summary_chunk subagent_update
    subagent_activity session_message state_update usage_update config_option_update`.split(/\s+/);
  const keys = `content plan entries summary state update output data title status sessionId configOptions`.split(" ");
  const value = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom({ type: "diff" }, [{ type: "terminal" }], { type: "items" }),
  );
  const update = fc.tuple(fc.constantFrom(...kinds), fc.dictionary(fc.constantFrom(...keys), value, { maxKeys: 4 }));
  fc.assert(
    fc.property(fc.constantFrom(1, 2), list(update), (version, updates) => {
      const { hear, frames } = connected(version);
      const sent = updates.map(([sessionUpdate, fields]) =>
        JSON.stringify({
          method: "session/update",
          params: { sessionId: "root", update: { sessionUpdate, ...fields } },
        }),
      );
      for (const line of sent) hear(JSON.parse(line));
      const event = wireEvent("agent", frames);
      expect(rawLinesOf(event)).toEqual(sent);
      const renderer = new TextRenderer();
      expect(renderer.messages(messagesOf(event)) + renderer.end({})).toMatch(/\[done\] end_turn.*\n$/);
    }),
    SEED,
  );
});

test("a v1 agent that repeats the version that it was offered is read as v1", () => {
  const edge = new Edge();
  edge.outgoing({ id: 0, method: "initialize" });
  const message = { id: 0, result: { protocolVersion: 2, agentCapabilities: { loadSession: true } } };
  expect(edge.incoming({ line: "", message }).message.result).toEqual({ ...message.result, protocolVersion: 1 });
});
