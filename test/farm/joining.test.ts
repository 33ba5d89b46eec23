import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect } from "vitest";
import { formatInvite, parseInvite } from "../../model/farm/invite.ts";
import { makeCertificate } from "../../transport/farm/certificate.ts";
import { test } from "../support/farm.ts";
import { jsonError, lines } from "../support/sandbox.ts";

const refusal = async (host, ...args) => jsonError(await host.acpbus(["--format", "json", ...args])).data.detailCode;

test("three commands make a farm, and local sessions last through joining, a dead hub and leaving", async ({
  farm,
}) => {
  const { hub } = farm;
  const worker = farm.host("w1", { offer: { pools: ["ci"], slots: 3 } });
  for (const host of [hub, worker]) {
    host.env.ACPBUS_IDLE_EXIT_MS = "100";
    await host.newSession();
    await host.say(`remember ${host.name}`);
  }
  // A turn that is running outlasts the restart of the bus that opening it takes.
  const running = await hub.occupy();
  const invite = await farm.invite("worker");
  hub.open();
  expect((await hub.wait(running)).stdout).toBe("done\n");
  expect(lines(invite)).toHaveLength(1);
  expect(
    (await worker.acpbus(["farm", "join", "-", "--name", "w1"], { input: invite.replaceAll(/.{70}/g, "$&\r\n") })).code,
  ).toBe(0);
  expect(statSync(join(worker.state, "farm.json")).mode & 0o077).toBe(0);
  expect(await hub.ask("hosts")).toMatchObject([
    { name: "hub", role: "hub", state: "online" },
    { name: "w1", role: "worker", state: "online", offer: { agents: ["fx"], pools: ["ci"] }, load: { slots: 3 } },
  ]);
  expect((await hub.on("w1").exec("echo from afar")).stdout).toBe("from afar\n");
  expect([await hub.say("recall"), await worker.say("recall")]).toEqual(["hub", "w1"]);

  await hub.stopSupervisor();
  expect(await worker.say("recall")).toBe("w1");
  const listing = await worker.acpbus(["--format", "quiet", "ps"]);
  expect([lines(listing.stdout).length, listing.stderr]).toEqual([1, expect.stringContaining("left out")]);
  await hub.ask("supervisor", "start");
  await expect.poll(async () => (await hub.on("w1").exec("echo back")).stdout).toBe("back\n");

  expect(await refusal(hub, "farm", "leave")).toBeUndefined();
  await worker.ask("farm", "leave");
  expect((await hub.ask("hosts")).map(({ name }) => name)).toEqual(["hub"]);
  await hub.ask("farm", "leave");
  expect([await hub.say("recall"), await worker.say("recall")]).toEqual(["hub", "w1"]);
  expect(await refusal(worker, "hosts")).toBe("NO_FARM");
});

test("a supervisor that serves a farm or an offer stays when idle, and goes once it serves neither", async ({
  farm,
}) => {
  const worker = farm.host("w1", { offer: {} });
  const control = farm.host("control");
  for (const host of [farm.hub, worker, control]) host.env.ACPBUS_IDLE_EXIT_MS = "300";
  await farm.join("worker", worker);
  await control.ask("supervisor", "start");
  await expect.poll(() => control.pids("supervisor")).toEqual([]);
  expect([farm.hub, worker].map((host) => host.pids("supervisor").length)).toEqual([1, 1]);
  await worker.ask("farm", "leave");
  worker.configure();
  await expect.poll(() => worker.pids("supervisor")).toEqual([]);
});

test("a revoked member is cut off at once, with its agents", async ({ farm }) => {
  const [worker, subscriber] = [await farm.worker("w1"), await farm.member("subscriber")];
  const remote = farm.hub.on("w1");
  await remote.newSession();
  const waiting = remote.prompt(`${remote.mark("busy")} ; hang`);
  await remote.marked("busy");
  const [events, plain] = [await subscriber.follow(), await subscriber.plainClient()];
  await farm.hub.ask("farm", "revoke", "subscriber");
  await plain.closed();
  expect(await events.running).toMatchObject({ code: 1, stderr: expect.stringContaining("revoked") });
  await farm.hub.ask("farm", "revoke", "w1");
  await expect.poll(() => worker.pids("agent")).toEqual([]);
  expect(await waiting).toMatchObject({ code: 1, stderr: expect.stringContaining("no longer in the farm") });
  await expect.poll(async () => (await worker.supervisor()).farm).toContain("revoked");
  await farm.hub.stopSupervisor();
  await farm.hub.ask("supervisor", "start");
  expect(await refusal(subscriber, "hosts")).toBe("FARM_REVOKED");
});

test("an invite serves one host, under a name of its own, at the hub that made it", async ({ farm }) => {
  const [first, second, invite] = [farm.host("a"), farm.host("b"), await farm.invite("operator")];
  const joining = (host, text, name) => refusal(host, "farm", "join", text, "--name", name);
  const impostor = formatInvite({ ...parseInvite(invite), ...(await makeCertificate(["127.0.0.1"])), key: undefined });
  expect(await joining(first, impostor, "a")).toBe("BUS_UNTRUSTED");
  expect(await joining(first, invite.slice(0, -20), "a")).toBe("INVITE_INVALID");
  expect(await joining(first, invite, "hub")).toBe("NAME_TAKEN");
  await first.ask("farm", "join", invite, "--name", "a");
  expect(await joining(second, invite, "b")).toBe("INVITE_USED");
  expect(await joining(first, await farm.invite("worker"), "c")).toBe("ALREADY_IN_FARM");
  expect((await first.ask("hosts")).map(({ name, state }) => [name, state])).toEqual([
    ["a", "joined"],
    ["hub", "online"],
    [undefined, "invited"],
  ]);
  await expect(first.plainClient({ tls: null })).rejects.toThrow();
  await expect(first.plainClient({ pass: "0".repeat(64) })).rejects.toThrow("Authorization Violation");
  expect(farm.hub.logTail() + first.logTail()).not.toContain(parseInvite(invite).secret);
});

test("an address that cannot be used changes nothing", async ({ farm: { hub } }) => {
  const taken = createServer().listen(0, "127.0.0.1");
  await once(taken, "listening");
  expect(await refusal(hub, "farm", "init", "--listen", `127.0.0.1:${taken.address().port}`)).toBe("LISTEN_FAILED");
  taken.close();
  for (const address of ["4222", "127.0.0.1:0", "a b:1"])
    expect((await hub.acpbus(["farm", "init", "--listen", address])).code).toBe(2);
  expect(await refusal(hub, "farm", "invite", "--role", "worker")).toBe("NOT_A_HUB");
});
