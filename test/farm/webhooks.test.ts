import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished } from "vitest";
import { chain, flowSource } from "../flows/support.ts";
import { test } from "../support/farm.ts";

const secret = `whsec_${Buffer.alloc(32, "test key").toString("base64")}`;

/** `answer` gives the status, or nothing to leave the request hanging. Each request is verified by the specification's own library. */
async function endpoint(answer = () => 204) {
  const attempts = [];
  const server = createServer(async (request, response) => {
    const payload = new Webhook(secret).verify(await text(request), request.headers);
    const status = answer(payload);
    attempts.push({ id: request.headers["webhook-id"], at: Date.now(), status, ...payload });
    if (status) response.writeHead(status, { location: "/elsewhere" }).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const taken = () => attempts.filter(({ status }) => status === 204);
  return { attempts, taken, config: { url: `http://127.0.0.1:${server.address().port}/path-secret`, secret } };
}

test("ended turns and waiting approvals are delivered, signed, past an endpoint that hangs", async ({
  farm: { hub: box },
}) => {
  const [good, hung, choosy] = [await endpoint(), await endpoint(() => undefined), await endpoint()];
  box.configure({
    webhooks: [hung.config, good.config, { ...choosy.config, events: ["approval.needed", "flow.ended"] }],
  });
  await box.exec("echo one-shot");
  const sessionId = await box.newSession();
  const requestId = await box.enqueue("ask edit", ["--non-interactive-permissions", "wait"]);
  await expect
    .poll(() => choosy.taken())
    .toMatchObject([{ type: "approval.needed", data: { sessionId, requestId, kind: "edit" } }]);
  await box.ask("approvals", "allow", choosy.taken()[0].data.id);
  await expect
    .poll(() => good.taken().map(({ type }) => type))
    .toEqual(["turn.ended", "approval.needed", "turn.ended"]);
  expect(good.taken()[2].data).toMatchObject({
    requestId,
    result: { status: "completed" },
    usage: { totalTokens: 15 },
  });
  expect([hung.attempts[0].id, choosy.taken().length]).toEqual([good.taken()[0].id, 1]);
  expect((await box.acpbus(["config", "show"])).stdout).not.toMatch(/whsec_|path-secret/);
});

test("a flow run is reported each time that it ends: waiting, and then completed", async ({ farm: { hub: box } }) => {
  const hook = await endpoint();
  box.configure({ webhooks: [{ ...hook.config, events: ["flow.ended"] }] });
  const file = box.write("test.flow.ts", flowSource(chain(`ask: checkpoint(), last: compute({ run: () => 1 })`)));
  const { runId } = await box.json(["flow", "run", file]);
  const ended = (data) => ({ type: "flow.ended", data: { runId, flowName: "chain", ...data } });
  const waiting = ended({ status: "waiting", waitingOn: "ask" });
  await expect.poll(() => hook.taken()).toMatchObject([waiting]);
  await box.json(["flow", "resume", runId]);
  await expect.poll(() => hook.taken()).toMatchObject([waiting, ended({ status: "completed" })]);
  expect(hook.taken()[0].id).not.toBe(hook.taken()[1].id);
});

test("a message is tried again under its id, ever more slowly, across a crash and a prune", async ({
  farm: { hub: box },
}) => {
  let status = 307;
  const flaky = await endpoint(() => status);
  box.configure({ webhooks: [flaky.config] });
  await box.newSession();
  await box.say("echo hello");
  await expect.poll(() => flaky.attempts.length).toBe(2);
  await box.json(["sessions", "close"]);
  await box.json(["sessions", "prune"]);
  box.kill("supervisor", "server");
  status = 204;
  await box.ask("supervisor", "start");
  await expect.poll(() => flaky.taken()).toHaveLength(1);
  expect(new Set(flaky.attempts.map(({ id }) => id)).size).toBe(1);
  expect(flaky.attempts[1].at - flaky.attempts[0].at).toBeGreaterThanOrEqual(1000);
  await expect
    .poll(async () => (await box.acpbus(["supervisor", "metrics"])).stdout)
    .toContain("acpbus_webhooks_waiting 0");
  expect(box.logTail()).toContain("not delivered: HTTP 307");
  expect(box.logTail()).not.toContain("path-secret");
});

test("a member's webhook catches up on the farm's turns, and one that is refused holds up no other", async ({
  farm,
}) => {
  const { hub } = farm;
  const picky = await endpoint(({ data }) => (data.result.stopReason === "refusal" ? 400 : 204));
  await farm.worker("w1");
  const listener = await farm.join("subscriber", farm.host("listener", { webhooks: [picky.config] }));
  await hub.on("ci").exec("stop refusal");
  await expect.poll(() => picky.attempts.length).toBeGreaterThan(0);
  await listener.stopSupervisor();
  await hub.on("ci").exec("echo while it was down");
  await listener.ask("supervisor", "start");
  await expect.poll(() => picky.taken()).toMatchObject([{ type: "turn.ended", data: { host: "w1", pool: "ci" } }]);
});
