import { once } from "node:events";
import { get } from "node:http";
import { expect } from "vitest";
import { Access } from "../../gateways/dashboard/access.ts";
import { connect, startDashboard } from "../support/dashboard.ts";
import { test } from "../support/farm.ts";
import { WAIT } from "../permissions/support.ts";

async function statusOf(url, headers = {}) {
  const [response] = await once(get(url, { headers, agent: false }), "response");
  return response.resume().statusCode;
}

/** Tries every call, and expects each to be refused. */
async function tryChanges(client, { session: { id }, question }) {
  const calls = { prompt: { id, text: "echo no" }, cancel: { id }, answer: { questionId: question.id, allow: true } };
  expect(client.hello.readOnly).toBe(true);
  for (const [name, args] of Object.entries(calls))
    expect((await client.call(name, args)).failure.detailCode).toBe("READ_ONLY");
}

test("the key that a browser is opened with works once", () => {
  const access = new Access();
  const offering = (key) => ({ headers: { "sec-websocket-protocol": `acpbus, key.${key}` } });
  const keys = [access.ticket, access.ticket, access.key, access.key, undefined];
  expect(keys.map((key) => access.admits(offering(key)))).toEqual([true, false, true, true, false]);
});

test("on a farm, only the key's holder is served, and neither --read-only nor a subscriber can change anything", async ({
  farm,
}) => {
  const worker = await farm.worker("build-1", { maxPermissions: "approve-all" });
  const [subscriber, id] = await Promise.all([farm.member("subscriber"), farm.hub.on("build-1").newSession()]);
  const [full, readOnly, watching] = await Promise.all([
    startDashboard(farm.hub, WAIT),
    startDashboard(farm.hub, ["--read-only"]),
    startDashboard(subscriber),
  ]);
  const { origin, key } = full;

  expect(origin).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  await expect(connect({ origin })).rejects.toThrow("401");
  await expect(connect({ origin, key: readOnly.key })).rejects.toThrow("401");
  for (const foreign of [
    { host: "example.test" },
    { host: "127.0.0.1.example.test" },
    { origin: "http://example.test" },
    { origin: readOnly.origin },
    { origin: "null" },
  ]) {
    await expect(connect(full, foreign)).rejects.toThrow("403");
    expect(await statusOf(origin, foreign)).toBe(403);
  }
  const asks = [{}, { authorization: `Bearer ${readOnly.key}` }, { authorization: `Bearer ${key}` }];
  expect(await Promise.all(asks.map((headers) => statusOf(`${origin}/api`, headers)))).toEqual([401, 401, 426]);
  const { headers } = await fetch(`${origin}/sessions/${id}`);
  expect(headers.get("content-type")).toContain("text/html");
  expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'(?!.*unsafe)/);

  const owner = await connect(full);
  const bad = [
    ["prompt", { id }],
    ["prompt", { id: "nothing", text: "x" }],
    ["constructor", {}],
  ];
  const refusals = await Promise.all(bad.map(([name, args]) => owner.call(name, args)));
  expect(refusals.map(({ failure }) => failure.code)).toEqual(["USAGE", "NO_SESSION", "USAGE"]);
  await owner.call("prompt", { id, text: "ask edit a.txt" });

  const watcher = await connect(watching);
  const [overview, actors, timeline] = [
    watcher.follow("overview"),
    watcher.follow("actors"),
    watcher.follow("timeline", { id }),
  ];
  await expect.poll(() => overview.value?.approvals).toHaveLength(1);
  const [approval] = overview.value.approvals;
  expect(overview.value.sessions).toMatchObject([{ id, on: "build-1", agent: "fx", state: "asking" }]);
  expect(overview.value.hosts.map(({ name }) => name)).toEqual(["build-1", "hub", "subscriber"]);
  await expect
    .poll(() =>
      actors.value
        ?.map(({ host, tree, sessions }) => [host, tree?.machine, Object.values(sessions).map(({ id }) => id)])
        .sort(),
    )
    .toEqual([
      ["build-1", "root", [id]],
      ["hub", "root", []],
    ]);

  await tryChanges(watcher, approval);
  await tryChanges(await connect(readOnly), approval);
  // It is still waiting, so none of that had any effect.
  expect(await owner.call("answer", { questionId: approval.question.id, allow: false })).not.toHaveProperty("failure");
  const items = () => Object.values(Object.fromEntries(timeline.values.flatMap((patch) => patch.items)));
  await expect.poll(() => items().at(-1)?.status).toBe("completed");
  expect(
    items()
      .filter(({ type }) => type === "prompt" || type === "text")
      .map(({ text }) => text),
  ).toEqual(["ask edit a.txt", "reject_once"]);
  expect([subscriber.pids("supervisor"), worker.pids("agent").length]).toEqual([[], 1]);
  expect((await full.stop()).code).toBe(0);
});
