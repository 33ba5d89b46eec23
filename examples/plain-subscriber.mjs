// Prints each turn's answer, with a NATS client and a msgpack library alone. docs/events.md describes what it reads.
// Usage, on a host that has joined a farm: node plain-subscriber.mjs [first sequence]
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { unpack } from "msgpackr";

const member = JSON.parse(readFileSync(`${process.env.ACPBUS_HOME ?? `${homedir()}/.acpbus`}/farm.json`, "utf8"));
const nats = await connect({
  servers: member.address,
  user: member.id,
  pass: member.secret,
  tls: { ca: member.certificate },
  inboxPrefix: `_INBOX_${member.id}`,
});

const start = process.argv[2] ? { opt_start_seq: Number(process.argv[2]) } : { deliver_policy: "new" };
const consumer = await jetstream(nats).consumers.get("LOG", start);
const pieces = new Map();
const answers = new Map();

for await (const { subject, seq, data } of await consumer.consume()) {
  for (const event of recordOf(subject, data)?.events ?? []) {
    const { type, requestId } = event;
    if (type === "wire" && requestId) answers.set(requestId, withChunks(answers.get(requestId), event));
    if (type !== "turn.ended") continue;
    const text = [...(answers.get(requestId)?.values() ?? [])].join("");
    console.log(JSON.stringify({ seq, requestId, status: event.outcome.status, text }));
    answers.delete(requestId);
  }
}

/** Gives nothing until a record is whole. */
function recordOf(subject, data) {
  if (data[0] === "{".charCodeAt(0)) return undefined;
  const message = unpack(data);
  if (message.events) return message;
  const held = [...(message.part === 0 ? [] : (pieces.get(subject) ?? [])), message.bytes];
  pieces.set(subject, held);
  if (held.length < message.parts) return undefined;
  pieces.delete(subject);
  return unpack(Buffer.concat(held));
}

/** An answer is the text of each of its messages, by id. */
function withChunks(answer = new Map(), { lines }) {
  const chunks = lines
    .map((line) => line.as ?? line)
    .flatMap((line) => line.texts?.split("\n").map((text) => line.before + text + line.after) ?? line)
    .map((line) => JSON.parse(line).params?.update)
    .filter((update) => update?.sessionUpdate === "agent_message_chunk");
  for (const { messageId, replaces, content } of chunks)
    answer.set(messageId, (replaces ? "" : (answer.get(messageId) ?? "")) + (content.text ?? ""));
  return answer;
}
