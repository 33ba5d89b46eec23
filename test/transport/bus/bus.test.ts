import { describe, expect, onTestFinished, test, vi } from "vitest";
import { API_ERRORS } from "../../../transport/bus/bus.ts";
import { provision } from "../../../transport/bus/provision.ts";
import { STREAMS, subjects } from "../../../transport/bus/subjects.ts";
import { STORE_BYTES, useServer } from "../../support/server.ts";

const server = useServer();
const { bus } = server;

const ping = (client) => client.retry(({ manager }) => manager.getAccountInfo().then(() => "pong"));

test("an operation waits out a restart of the server", async () => {
  await server.stop();
  const waiting = ping(bus);
  await server.start();
  expect(await waiting).toBe("pong");
});

test("an operation gives up when its patience ends", async () => {
  const locate = () => Promise.reject(new Error("no server"));
  await expect(ping(server.connect({ locate, patienceMs: 20 }))).rejects.toMatchObject({
    failure: { detailCode: "BUS_UNAVAILABLE", message: expect.stringContaining("no server") },
  });
});

test("closing the bus ends an operation that is waiting", async () => {
  const client = server.connect({ locate: () => Promise.reject(new Error("no server")), patienceMs: Infinity });
  await expect(Promise.all([ping(client), client.close()])).rejects.toThrow();
});

test.each([undefined, "wrong"])("a client whose token is %s is refused", async (token) => {
  const client = server.connect({ locate: async () => ({ ...server.address(), token }), patienceMs: 0 });
  await expect(ping(client)).rejects.toThrow(/authorization/i);
});

test("a refusal by JetStream is not retried", async () => {
  const operation = vi.fn(({ manager }) => manager.streams.info("ABSENT"));
  await expect(bus.retry(operation)).rejects.toThrow("stream not found");
  expect(operation).toHaveBeenCalledOnce();
});

test("a subscriber is told of a gap, and hears the restarted server", async () => {
  const client = server.connect();
  await ping(client);
  const heard = [];
  client.subscribe({ subject: "news", onMessage: () => heard.push("message"), onGap: () => heard.push("gap") });
  await server.restart();
  await expect.poll(() => heard).toEqual(["gap"]);
  await client.retry(async ({ nats }) => nats.publish("news"));
  await expect.poll(() => heard).toEqual(["gap", "gap", "message"]);
});

describe("the server's error code is the one that we expect", () => {
  const codeOf = (operation) => bus.retry(operation).catch(({ code }) => code);
  const subject = subjects.log("codes");

  test("for a wrong last sequence", async () => {
    const code = await codeOf(({ js }) => js.publish(subject, "x", { expect: { lastSubjectSequence: 999 } }));
    expect(API_ERRORS.wrongLastSequence).toContain(code);
  });

  test("for deleting a message that has gone, or was never there", async () => {
    const { seq } = await bus.retry(({ js }) => js.publish(subject, "x"));
    const remove = (target) => codeOf(({ manager }) => manager.streams.deleteMessage(STREAMS.log, target, false));
    await remove(seq);
    expect(API_ERRORS.messageNotDeleted).toContain(await remove(seq));
    expect(API_ERRORS.messageNotDeleted).toContain(await remove(seq + 100));
  });

  test("for a full stream", async () => {
    await bus.retry(({ manager }) => manager.streams.update(STREAMS.log, { max_bytes: 1000 }));
    onTestFinished(() => provision(bus, { storeBytes: STORE_BYTES }));
    await bus.retry(({ js }) => js.publish(subject, Buffer.alloc(600)));
    expect(API_ERRORS.storeFailed).toContain(await codeOf(({ js }) => js.publish(subject, Buffer.alloc(600))));
  });
});
