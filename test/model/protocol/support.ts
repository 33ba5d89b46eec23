import { Edge } from "../../../model/protocol/edge.ts";

export const SEED = { seed: 1, numRuns: 120 };
export const text = (words) => ({ type: "text", text: words });

/** An edge past its handshake. `hear` and `update` give what the rest of acpbus reads of the agent's line. */
export function connected(protocolVersion = 2) {
  const edge = new Edge();
  const frames = [];
  const hear = (message) => {
    const read = [edge.incoming({ line: JSON.stringify(message), message })].flat();
    frames.push(...read);
    return read;
  };
  const update = (fields, sessionId = "root") =>
    hear({ method: "session/update", params: { sessionId, update: fields } });
  edge.outgoing({ id: "hello", method: "initialize", params: {} });
  hear({ id: "hello", result: { protocolVersion, info: { name: "agent", version: "1" } } });
  frames.length = 0;
  return { edge, frames, hear, update, read: (...given) => update(...given)[0].message.params.update };
}
