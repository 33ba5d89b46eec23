import { expect } from "vitest";
import { collect, main, test } from "./support.ts";

const ensure = (client, box, options) =>
  client.ensureSession({ agent: box.agentCommand, cwd: box.project, ...options });
const reply = async (session, ...prompt) => (await (await session.prompt(...prompt)).result).text;

test("a turn gives its updates and its result, in a session that the CLI shares", async ({ box, client }) => {
  const session = await ensure(client, box, { name: "work", model: "large" });
  const turn = await session.prompt("think hm ; remember teal ; settings");
  expect((await collect(turn)).map(({ sessionUpdate }) => sessionUpdate)).toEqual([
    "agent_thought_chunk",
    "agent_message_chunk",
  ]);
  expect(await turn.result).toMatchObject({
    status: "completed",
    stopReason: "end_turn",
    text: "default/large",
    usage: { totalTokens: 15 },
  });
  expect((await ensure(client, box, { name: "work", agent: box.agent })).id).toBe(session.id);
  await session.configure({ mode: "plan" });
  expect(await box.say("recall ; settings", ["-s", "work"])).toBe("tealplan/large");

  const requestId = await box.enqueue("echo from the CLI", ["-s", "work"]);
  expect((await (await client.turn(requestId)).result).text).toBe("from the CLI");
});

test("prompts keep the order of their calls", async ({ box, client }) => {
  const session = await ensure(client, box);
  const order = Array.from({ length: 30 }, (_, index) => `${index}`);
  const replies = await Promise.all(order.map((index) => reply(session, `${box.mark(index)} ; echo ${index}`)));
  expect([replies, box.ledger()]).toEqual([order, order]);
});

test("a turn is cancelled by its own call, by a signal or through its session", async ({ box, client }) => {
  const session = await ensure(client, box);
  const running = await session.prompt(`${box.mark("busy")} ; ${box.gate()}`);
  const abort = new AbortController();
  const queued = [await session.prompt(box.mark("a")), await session.prompt(box.mark("b"), { signal: abort.signal })];
  await box.marked("busy");
  expect(await session.status()).toEqual({ state: "working", queueDepth: 2 });
  await queued[0].cancel();
  abort.abort();
  for (const turn of queued) expect((await turn.result).status).toBe("cancelled");
  expect(await session.cancel()).toBe(true);
  expect((await running.result).status).toBe("cancelled");
  expect(await session.cancel()).toBe(false);
  expect(box.ledger()).toEqual(["busy"]);
});

test("a handler decides permissions, no answer leaves them to the mode, and a throw refuses", async ({
  box,
  client,
}) => {
  const session = await ensure(client, box, { permissionMode: "approve-all" });
  const decided = (onPermissionRequest) => reply(session, "ask edit", { onPermissionRequest });
  expect(await decided(({ kind }) => (kind === "edit" ? "reject_once" : "allow_once"))).toBe("reject_once");
  expect(await decided(() => undefined)).toBe("allow_once");
  expect(await decided(() => Promise.reject(new Error("no")))).toBe("reject_once");
  expect(await reply(session, "ask edit", { permissionMode: "deny-all" })).toBe("reject_once");
});

test("a failed turn is a result, and a call that cannot be made is an AcpbusError", async ({ box, client }) => {
  const session = await ensure(client, box);
  expect(await (await session.prompt("echo partly ; fail")).result).toMatchObject({
    status: "failed",
    text: "partly",
    error: { code: "RUNTIME" },
  });
  const failureOf = (call) => call.catch((error) => error instanceof main.AcpbusError && error.failure);
  expect(await failureOf(session.prompt(" "))).toMatchObject({ code: "USAGE" });
  expect(await failureOf(client.turn("00000000-0000-0000-0000-000000000000"))).toMatchObject({ code: "NO_SESSION" });
  expect(await failureOf(ensure(client, box, { agent: "./missing" }))).toMatchObject({
    detailCode: "AGENT_SPAWN_ENOENT",
  });
});

test("watch follows every turn until the session is closed, after which prompts do not run", async ({
  box,
  client,
}) => {
  const session = await ensure(client, box);
  const watched = collect(session.watch());
  await reply(session, [{ type: "text", text: "echo hi" }]);
  await session.close();
  const types = (await watched).map(({ type }) => type);
  expect([types[0], types[1], types.at(-1)]).toEqual(["turn_started", "message", "turn_result"]);
  await Promise.allSettled([reply(session, box.mark("ran"))]);
  expect(box.ledger()).toEqual([]);
});

test("a long queue is followed once for all of its turns, through a cancel and a crash", async ({ box, client }) => {
  const session = await ensure(client, box);
  const turns = [await session.prompt(`${box.mark("busy")} ; hang`)];
  for (let turn = 1; turn < 300; turn++) turns.push(await session.prompt(`echo ${turn}`));
  await turns[200].cancel();
  expect((await turns[200].result).status).toBe("cancelled");
  await box.marked("busy");
  box.kill("supervisor", "server");
  const results = await Promise.all(turns.map(({ result }) => result));
  expect(results.map(({ text }) => text)).toEqual(turns.map((_, turn) => (turn % 200 === 0 ? "" : String(turn))));
});
