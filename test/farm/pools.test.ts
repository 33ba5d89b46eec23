import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { test } from "../support/farm.ts";
import { jsonError } from "../support/sandbox.ts";

const open = (client, farm, name, options) =>
  client.ensureSession({ agent: "fx", on: "ci", cwd: farm.workspace, name, ...options });
const ownerOf = async (farm, flags) => {
  const { host } = await farm.hub.on("ci").status(flags);
  return farm.hosts.find(({ name }) => name === host);
};
const isStopped = (pid) => /\) T /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));

test("new work goes to a free slot, a session stays with its owner, and the rest wait their turn", async ({ farm }) => {
  const { hub } = farm;
  const workers = [await farm.worker("w1", { slots: 1 }), await farm.worker("w2", { slots: 1 })];
  await farm.worker("other-agents", { agents: ["demo"] });
  const client = await hub.library();
  const sessions = {};
  for (const name of ["c", "d", "e", "a", "b"]) sessions[name] = await open(client, farm, name);
  const pid = async (name) => (await (await sessions[name].prompt("pid")).result).text;
  const pids = [await pid("a"), await pid("b")];
  expect([await pid("a"), await pid("b")]).toEqual(pids);
  expect(workers.flatMap((worker) => worker.pids("agent").map(String)).sort()).toEqual(pids.toSorted());

  const turns = {};
  for (const [index, name] of ["a", "b", "c", "d", "e"].entries()) {
    turns[name] = await sessions[name].prompt(`${hub.mark(name)} ; ${hub.gate(name)}`);
    if (index < 2) await hub.marked(name);
    else
      await expect
        .poll(async () => (await client.hosts()).slice(2).map(({ load }) => load.waiting))
        .toEqual([index - 1, index - 1]);
  }
  // Neither a cancel nor a time limit waits for a slot.
  await turns.d.cancel();
  expect((await turns.d.result).status).toBe("cancelled");
  expect((await hub.on("ci").exec(hub.mark("late"), ["--timeout", "0.2"])).code).toBe(3);
  hub.open("b");
  await hub.marked("c");
  expect(workers.map((worker) => worker.pids("agent").length)).toEqual([1, 1]);
  hub.open("a");
  await hub.marked("e");
  expect(hub.ledger()).toEqual(["a", "b", "c", "e"]);
});

test("a long queue takes turns with the others for a slot, local work included", async ({ farm }) => {
  const [{ hub }, worker] = [farm, await farm.worker("w1", { slots: 1 })];
  const hog = await open(await hub.library(), farm, "hog");
  const turns = [];
  for (let turn = 0; turn < 300; turn++) turns.push(await hog.prompt(`${hub.mark(turn)} ; remember x ; sleep 100`));
  const [remote, local] = await Promise.all([hub.on("ci").exec(hub.mark("remote")), worker.exec("pid")]);
  expect([remote.code, local.code]).toEqual([0, 0]);
  expect((await worker.ask("supervisor", "status")).actors.children.length).toBeGreaterThan(1);
  const before = hub.ledger().length;
  await expect.poll(() => hub.ledger().length).toBeGreaterThan(before);
  await hog.close();
  const own = hub.ledger().filter((mark) => mark !== "remote");
  expect(own).toEqual(own.map((_, index) => String(index)));
  expect(own.length).toBeLessThan(300);
});

test("a dead worker's queue carries on elsewhere, unless the conversation cannot be reloaded there", async ({
  farm,
}) => {
  const { hub } = farm;
  const [pool, first] = [hub.on("ci"), await farm.worker("w1")];
  await pool.newSession();
  await pool.say("remember teal");
  await pool.newSession(["--name", "lost"]);
  await pool.say("remember red", ["-s", "lost"]);
  const { acpxSessionId } = await pool.status(["-s", "lost"]);
  const [running, queued] = [await pool.occupy(), await pool.enqueue("recall")];
  const second = await farm.worker("w2");
  first.kill("supervisor");
  await hub.spawn(["sh", "-c", `rm -r "$FIXTURE_STATE"/*${acpxSessionId}*`]);
  const lost = pool.run(["--format", "json", "-s", "lost", hub.mark("afresh")]);
  expect(jsonError(await hub.wait(running, "json")).data.detailCode).toBe("TURN_INTERRUPTED");
  expect((await hub.wait(queued)).stdout).toBe("teal\n");
  expect(await ownerOf(farm)).toBe(second);
  expect([(await lost).code, jsonError(await lost).message]).toEqual([
    4,
    expect.stringContaining("cannot reload this conversation"),
  ]);
  expect(hub.ledger()).toEqual(["busy"]);
  expect((await second.acpbus(["supervisor", "metrics"])).stdout).toContain("acpbus_takeovers_total 2");
});

test("a worker that is cut off suspends its agent, and lets it go on if nobody has taken over", async ({ farm }) => {
  const { hub } = farm;
  const [pool, worker] = [hub.on("ci"), await farm.worker("w1")];
  await farm.worker("w2", { pools: [] });
  await pool.newSession();
  const running = await pool.occupy();
  const [agent] = worker.pids("agent");
  const server = hub.signal(hub.pids("server"), "SIGSTOP");
  await expect.poll(() => isStopped(agent)).toBe(true);
  hub.open();
  hub.signal(server, "SIGCONT");
  expect((await hub.wait(running)).stdout).toBe("done\n");
  expect(await pool.say("pid")).toBe(String(agent));
});

test("a drained worker finishes its turn, and another runs the rest of the queue", async ({ farm }) => {
  const { hub } = farm;
  const [pool, first] = [hub.on("ci"), await farm.worker("w1")];
  await pool.newSession();
  await pool.say("remember teal");
  const [running, cancelled, queued] = [
    await pool.occupy(),
    await pool.enqueue("echo no"),
    await pool.enqueue("recall"),
  ];
  const second = await farm.worker("w2");
  const draining = first.acpbus(["supervisor", "drain"]);
  await expect.poll(async () => (await hub.hostNamed("w1")).state).toBe("draining");
  await hub.ask("queue", "drop", cancelled);
  await pool.newSession(["--name", "new"]);
  expect(await ownerOf(farm, ["-s", "new"])).toBe(second);
  hub.open();
  expect([(await hub.wait(running)).stdout, (await hub.wait(queued)).stdout]).toEqual(["done\n", "teal\n"]);
  expect([(await draining).code, await ownerOf(farm), first.pids("supervisor")]).toEqual([0, second, []]);
  expect((await hub.hostNamed("w1")).state).toBe("offline");
});
