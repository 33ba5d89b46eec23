import { expect } from "vitest";
import { encode } from "../../transport/bus/codec.ts";
import { test } from "../support/farm.ts";
import { jsonError } from "../support/sandbox.ts";

const attempt = (nats, subject) =>
  nats.request(subject, encode({})).then(
    () => "answered",
    ({ message }) => (/Permissions Violation/.test(message) ? "refused" : message),
  );

test("a subscriber only reads, a worker writes only its own and its pools', and nobody the hub's sessions", async ({
  farm,
}) => {
  const { hub } = farm;
  const [one, other] = [await farm.worker("w1"), await farm.worker("w2")];
  const [operator, subscriber] = [await farm.member("operator"), await farm.member("subscriber")];
  const [session, theirs, hubId] = [await hub.newSession(), `host.${other.membership.id}`, one.membership.hub];
  const hubs = [
    `acp.in.${hubId}.${session}`,
    `acp.log.${session}`,
    `acp.ev.${session}`,
    `$KV.INDEX.session.${session}`,
    `acp.host.${hubId}.drain`,
    "$KV.HOSTS.members",
    `$KV.HOSTS.at.${theirs}`,
    `acp.hub.${other.membership.id}`,
    "$JS.API.STREAM.DELETE.LOG",
    "$JS.API.STREAM.UPDATE.LOG",
    "$JS.API.STREAM.CREATE.MINE",
  ];
  const others = [
    `acp.in.${theirs}.0`,
    "acp.in.pool.ci.0",
    `acp.log.${theirs}.0`,
    `$KV.INDEX.session.${theirs}.0`,
    "$JS.API.STREAM.PURGE.LOG",
  ];
  const any = ["acp.log.pool.ci.0", "$JS.API.STREAM.MSG.DELETE.INBOX", `$KV.HOSTS.at.host.${subscriber.membership.id}`];
  for (const [host, subjects] of [
    [operator, hubs],
    [one, [...hubs, ...others]],
    [subscriber, [...hubs, ...others, ...any]],
  ]) {
    const nats = await host.plainClient();
    for (const subject of subjects)
      expect([host.name, subject, await attempt(nats, subject)]).toEqual([host.name, subject, "refused"]);
    for (const subject of ["_INBOX.>", `_INBOX_${other.membership.id}.>`, ">", "acp.host.>"])
      expect((await nats.subscribe(subject).closed).message).toContain("Permissions Violation");
    expect(await attempt(nats, "$JS.API.STREAM.INFO.LOG")).toBe("answered");
    await nats.close();
  }

  await operator.on("w2").newSession();
  for (const host of [one, subscriber]) {
    for (const refused of [
      await host.on("w2").run(["--format", "json", "echo no"]),
      await host.on("ci").exec("echo no", ["--format", "json"]),
    ])
      expect([refused.code, jsonError(refused).data.detailCode]).toEqual([5, "FARM_FORBIDDEN"]);
  }
  expect((await one.on("w1").exec("echo its own")).stdout).toBe("its own\n");
  expect(await operator.on("w2").say("echo yes")).toBe("yes");
  expect((await subscriber.on("w2").json(["sessions", "history"])).entries).toHaveLength(2);
});

test("the server's own answer, sent to a session's subjects, neither runs nor stops anything", async ({ farm }) => {
  const [{ hub }, subscriber] = [farm, await farm.member("subscriber")];
  const [session, hubId] = [await hub.newSession(), subscriber.membership.hub];
  const running = await hub.occupy();
  const nats = await subscriber.plainClient();
  const size = async () => (await nats.request("$JS.API.STREAM.INFO.LOG")).json().state.messages;
  const before = await size();
  for (const reply of [
    `acp.in.${hubId}.${session}`,
    `acp.host.${hubId}.drain`,
    `acp.ev.${session}`,
    `acp.log.${session}`,
  ])
    nats.publish("$JS.API.STREAM.INFO.LOG", "", { reply });
  await expect.poll(size).toBeGreaterThan(before);
  await nats.close();
  hub.open();
  expect((await hub.wait(running)).stdout).toBe("done\n");
  expect(await hub.say("echo next")).toBe("next");
  expect((await hub.status()).queueDepth).toBe(0);
});
