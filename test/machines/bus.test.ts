import { expect, test } from "vitest";
import { busMachine } from "../../machines/bus.ts";
import { Calls, fakeServer, Time } from "../support/ports.ts";

async function start(...hold) {
  const calls = new Calls();
  calls.hold(...hold);
  const server = fakeServer(calls);
  const bus = await new Time().start(busMachine, { port: server.port, onUp: () => calls.note("up") });
  return { calls, server, bus };
}

test("the bus is up only once its streams exist", async () => {
  const { calls } = await start("provision");
  expect(calls.names()).toEqual(["locate", "launch", "provision"]);
  await calls.finish("provision");
  expect(calls.count("up")).toBe(1);
});

test.each(["locate", "launch"])("a failure to %s the server is not worth a restart", async (step) => {
  const { calls, bus } = await start(step);
  await calls.fail(step);
  expect(bus.snapshot().output.failure.message).toBe(`${step} failed`);
  expect(bus.snapshot().output.crashed).toBeFalsy();
});

test.each(["provision", "nothing"])("a server that exits while %s is awaited has crashed", async (step) => {
  const { server, bus } = await start(step);
  await server.exit();
  expect(bus.snapshot().output).toMatchObject({
    crashed: true,
    failure: { message: expect.stringMatching(/SIGKILL/) },
  });
});

test.each(["locate", "launch", "provision", "nothing"])("a stop while %s is awaited ends the server", async (step) => {
  const { calls, bus } = await start(step);
  await bus.send({ type: "stop" });
  await calls.letGo();
  expect(calls.names().at(-1)).toBe("terminate");
  expect(bus.snapshot()).toMatchObject({ status: "done", output: { failure: undefined } });
});

test("an exit that was asked for is no crash", async () => {
  const { server, bus } = await start("terminate");
  await bus.send({ type: "stop" });
  await server.exit();
  expect(bus.snapshot()).toMatchObject({ status: "done", output: { failure: undefined, crashed: undefined } });
});
