// An agent of the SDK that speaks only v2. A prompt is the JSON of a permission request's subject, and the answer is the
// option that was chosen. Any other prompt is said back.
import { agent } from "@agentclientprotocol/sdk/experimental/v2";

const options = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));

export const v2Only = agent({ name: "v2-only" })
  .onRequest("initialize", () => ({
    protocolVersion: 2,
    info: { name: "v2-only", version: "1.0.0" },
    capabilities: { session: {} },
  }))
  .onRequest("session/new", () => ({ sessionId: crypto.randomUUID() }))
  .onRequest("session/prompt", ({ params, client }) => {
    const messageId = crypto.randomUUID();
    void work(client, params, messageId);
    return { messageId };
  });

async function work(client, { sessionId, prompt }, messageId) {
  const send = (update) => client.notify("session/update", { sessionId, update });
  await send({ sessionUpdate: "user_message", messageId, content: prompt });
  await send({ sessionUpdate: "state_update", state: "running" });
  let [{ text }] = prompt;
  if (text.startsWith("{")) {
    const request = { sessionId, title: "Read something harmless", subject: JSON.parse(text), options };
    text = (await client.request("session/request_permission", request)).outcome.optionId;
  }
  await send({ sessionUpdate: "agent_message", messageId: `re-${messageId}`, content: [{ type: "text", text }] });
  await send({ sessionUpdate: "state_update", state: "idle", stopReason: "end_turn" });
}
