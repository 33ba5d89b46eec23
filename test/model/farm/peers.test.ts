import fc from "fast-check";
import { expect, test } from "vitest";
import { Peers } from "../../../model/farm/peers.ts";
import { initialState } from "../../../model/session.ts";

const KEY = "pool.ci.1";
const offer = { agents: ["codex"], roots: ["/work"], pools: ["ci"], maxPermissions: "approve-reads" };
const session = (changes?, id = "1") => ({
  ...initialState({ id, home: "pool.ci", agent: "codex", cwd: "/work/a", createdAt: 0 }),
  ...changes,
});
let revision = 0;
const beat = (home, { agents = 0, idle = 0, ...changes } = {}) => ({
  home,
  revision: ++revision,
  presence: {
    boot: "boot",
    state: "serving",
    offer,
    owns: [],
    load: { slots: 2, agents, idle, waiting: 0 },
    ...changes,
  },
});
const peersOf = (...beats) => beats.reduce((peers, next) => (peers.observe(next), peers), new Peers());
const ticks = (peers, count) => Array.from({ length: count }, () => peers.tick(1000)).flat();

test("a host is dead after seven of our own heartbeats without one of its, and an old one does not revive it", () => {
  const [old, last] = [beat("a"), beat("a", { owns: [KEY] })];
  const peers = peersOf(last);
  expect([ticks(peers, 6), peers.isHeldBy({ host: "a", boot: "boot" }, KEY)]).toEqual([[], true]);
  for (const repeat of [old, last]) peers.observe(repeat);
  expect([ticks(peers, 5), peers.isHeldBy({ host: "a", boot: "boot" }, KEY)]).toEqual([[KEY], false]);
});

test("silence does not count across a time in which our own heartbeats failed", () => {
  const peers = peersOf(beat("a", { owns: [KEY] }));
  expect([...ticks(peers, 6), ...peers.tick(60_000), ...ticks(peers, 6)]).toEqual([]);
});

test("a host that has restarted, stopped or let go holds nothing", () => {
  for (const change of [{ boot: "next" }, { state: "stopped" }, { owns: [] }])
    expect(peersOf(beat("a", { owns: [KEY], ...change })).isHeldBy({ host: "a", boot: "boot" }, KEY)).toBe(false);
  expect(peersOf(beat("a", { owns: [KEY, "pool.ci.2"] })).observe(beat("a", { owns: [KEY] }))).toEqual(["pool.ci.2"]);
});

test("the last host comes first while it has room, then the least loaded, among those that would run it", () => {
  const peers = peersOf(
    beat("full", { agents: 2 }),
    beat("idle", { agents: 2, idle: 1 }),
    beat("half", { agents: 1 }),
    beat("empty"),
    beat("draining", { state: "draining" }),
    beat("other pool", { offer: { ...offer, pools: ["x"] } }),
    beat("other root", { offer: { ...offer, roots: ["/wor"] } }),
  );
  expect(peers.candidatesFor(session({ lastHost: "full" }))).toEqual(["empty", "half", "idle", "full"]);
  expect(peers.candidatesFor(session({ lastHost: "idle" }))[0]).toBe("idle");
});

test("work waits for the one host that offers it, and is refused only if none does", () => {
  const unwilling = beat("unwilling", { offer: { ...offer, agents: ["claude"] } });
  expect(peersOf(unwilling, beat("down", { state: "stopped" })).candidatesFor(session())).toEqual([]);
  expect(peersOf(unwilling).candidatesFor(session())).toEqual(["unwilling"]);
});

test("members agree on the order, whatever order they heard each other in, and equal hosts share the sessions", () => {
  const hosts = ["host.1a", "host.2b", "host.3c", "host.4d"];
  const firsts = [];
  const id = fc.stringMatching(/^[0-9a-f]{16}$/);
  fc.assert(
    fc.property(fc.shuffledSubarray(hosts, { minLength: 4 }), id, (heard, sessionId) => {
      const [one, other] = [hosts, heard].map((homes) =>
        peersOf(...homes.map((home) => beat(home))).candidatesFor(session({}, sessionId)),
      );
      expect(other).toEqual(one);
      firsts.push(one[0]);
    }),
    { seed: 5, numRuns: 400 },
  );
  for (const host of hosts) expect(firsts.filter((first) => first === host).length).toBeGreaterThan(60);
});
