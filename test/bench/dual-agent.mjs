// Streams the numbers below N as fast as the pipe takes them, in whichever version of ACP it is asked for.
import { serve, textChunk, updateFrame, writeThrough } from "../fixtures/agent-wire.mjs";

const BATCH = 500;
let version;
let turns = 0;

async function stream(sessionId, count, more) {
  for (let first = 0; first < count; first += BATCH) {
    const numbers = Array.from({ length: Math.min(BATCH, count - first) }, (_, index) => first + index);
    await writeThrough(numbers.map((n) => updateFrame(sessionId, { ...textChunk(`${n}\n`), ...more })).join(""));
  }
}

serve({
  initialize: ({ protocolVersion }) => ({
    protocolVersion: (version = protocolVersion),
    info: { name: "dual", version: "1" },
    capabilities: { session: {} },
  }),
  "session/new": () => ({ sessionId: "only" }),
  async "session/prompt"({ sessionId, prompt }, response) {
    const [count, messageId] = [Number(prompt[0].text), `prompt-${++turns}`];
    const send = (update) => writeThrough(updateFrame(sessionId, update));
    const answer = () => stream(sessionId, count, { messageId: `answer-${turns}` });
    if (version === 1) return answer().then(() => ({ stopReason: "end_turn" }));
    response.onSent.push(async () => {
      await send({ sessionUpdate: "user_message", messageId, content: prompt });
      await send({ sessionUpdate: "state_update", state: "running" });
      await answer();
      await send({ sessionUpdate: "state_update", state: "idle", stopReason: "end_turn" });
    });
    return { messageId };
  },
});
