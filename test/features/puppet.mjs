// An ACP agent that does exactly what its prompt spells out, for what the fixture agent has no step for.
//
// A prompt is JSON: { updates, requests, result }. The updates are sent; each request, as [method, params], is made and
// its answer is said as a line of JSON; `result` is added to the response. Any other prompt is answered with
// { argv, calls }: the agent's arguments, and its calls to log in, open a session and set a model or an option.
// $PUPPET is JSON too: { initialize, session } are added to those responses.
import { notifyUpdate, request, serve, textChunk } from "../fixtures/agent-wire.mjs";

const { initialize, session = {} } = JSON.parse(process.env.PUPPET ?? "{}");
const calls = [];
const noting = (method, answer) => ({ [method]: (params) => (calls.push({ method, ...params }), answer(params)) });

serve({
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { loadSession: true }, ...initialize }),
  ...noting("authenticate", () => ({})),
  ...noting("session/new", () => ({ sessionId: `puppet-${process.pid}`, ...session })),
  ...noting("session/load", () => session),
  ...noting("session/set_model", () => ({})),
  ...noting("session/set_config_option", () => ({ configOptions: session.configOptions })),
  "session/set_mode": () => ({}),
  "session/prompt": async ({ sessionId, prompt: [{ text }] }) => {
    const say = (value) => notifyUpdate(sessionId, textChunk(`${JSON.stringify(value)}\n`));
    const { updates = [], requests = [], result } = text.startsWith("{") ? JSON.parse(text) : {};
    if (!text.startsWith("{")) say({ argv: process.argv.slice(2), calls });
    for (const update of updates) notifyUpdate(sessionId, update);
    for (const [method, params] of requests) {
      const answer = await request(method, { sessionId, ...params });
      say(answer.result ?? answer.error);
    }
    return { stopReason: "end_turn", ...result };
  },
});
process.stdin.on("end", () => process.exit(0));
