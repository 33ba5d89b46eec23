import { expect, test } from "vitest";
import { memberMachine } from "../../machines/member.ts";
import { LEASE_MS, SILENCE_MS } from "../../model/farm/presence.ts";
import { Calls, source, Time } from "../support/ports.ts";

async function start(...hold) {
  const [time, calls, link] = [new Time(), new Calls(), source()];
  calls.hold(...hold);
  const [suspend, resume] = ["suspend", "resume"].map((name) => () => calls.note(name));
  const port = { connect: calls.effect("connect"), serve: link.listen, suspend, resume, leave: calls.effect("leave") };
  const member = await time.start(memberMachine, { port });
  return { time, calls, link, member, beat: (ageMs = 0) => link.emit({ type: "beat", ageMs }) };
}

test("the lease counts from when a heartbeat was sent, and ends before another host may take over", async () => {
  const { time, calls, beat } = await start();
  await time.pass(LEASE_MS - 1);
  await beat(2000);
  await time.pass(LEASE_MS - 2001);
  expect(calls.count("suspend")).toBe(0);
  await time.pass(1);
  expect([calls.count("suspend"), LEASE_MS < SILENCE_MS]).toEqual([1, true]);
});

test("only a fresh heartbeat ends a suspension", async () => {
  const { time, calls, beat } = await start();
  await time.pass(10 * LEASE_MS);
  await beat(LEASE_MS);
  expect(calls.names("suspend", "resume")).toEqual(["suspend"]);
  await beat();
  await beat();
  await time.pass(LEASE_MS);
  expect(calls.names("suspend", "resume")).toEqual(["suspend", "resume", "suspend"]);
});

test("a member that is turned away ends its owners first, and is not restarted", async () => {
  const { calls, link, member } = await start("leave");
  await link.emit({ type: "rejected", error: new Error("revoked") });
  await member.send({ type: "stop" });
  expect([member.snapshot().status, calls.count("leave")]).toEqual(["active", 1]);
  await calls.letGo();
  expect(member.snapshot().output).toEqual({ failure: expect.objectContaining({ message: "revoked" }) });
});

test("a stop does not wait for a bus that cannot be reached", async () => {
  const { member, calls } = await start("connect");
  await member.send({ type: "stop" });
  expect([member.snapshot().status, calls.count("leave")]).toEqual(["done", 0]);
});
