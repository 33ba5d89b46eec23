import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { printedSoFar, test } from "../support/farm.ts";
import { jsonError, jsonLines, numbers, shellWords } from "../support/sandbox.ts";
import { repoRoot } from "../support/tools.ts";

const textOf = (events) => events.map(({ message }) => message?.params?.update?.content?.text ?? "").join("");
const results = (events) => events.filter(({ type }) => type === "turn_result");
const idsOf = (events) => events.map(({ eventId }) => eventId);

test("a subscriber sees every session of the farm, filtered as it asks", async ({ farm }) => {
  const { hub } = farm;
  const [worker, subscriber] = [await farm.worker("w1", { agents: ["fx", "demo"] }), await farm.member("subscriber")];
  await hub.on("w1").exec("echo before");
  const all = await subscriber.follow();
  const own = await worker.follow("--kind", "turn_result");
  const id = await hub.on("ci").newSession(["--name", "job"]);
  await hub.on("ci").say("echo pooled", ["-s", "job"]);
  await hub.acpbus(["--on", "w1", "demo", "--protocol", "2", "exec", "revise draft demo"]);
  await hub.exec("echo hub's");
  await worker.exec("echo private");
  await expect.poll(() => [results(all.seen()).length, own.seen().length]).toEqual([3, 4]);
  expect(textOf(all.seen())).toBe("pooleddraftdemohub's");
  expect(results(all.seen())[0]).toMatchObject({
    sessionId: id,
    sessionName: "job",
    agent: "fx",
    host: "w1",
    pool: "ci",
    cwd: farm.workspace,
    result: { status: "completed" },
    usage: { totalTokens: 15 },
  });

  const client = await subscriber.library();
  const first = async (filter, count) => {
    const found = [];
    for await (const event of client.events({ cursor: all.seen()[0].cursor, kinds: ["turn_result"], ...filter }))
      if (found.push(event) === count) return idsOf(found);
  };
  const [pooled, demo, hubs] = idsOf(results(all.seen()));
  expect(await first({ agents: ["demo"] }, 1)).toEqual([demo]);
  expect(await first({ hosts: ["hub", "ci"] }, 2)).toEqual([pooled, hubs]);
  const named = await subscriber.follow(
    "-s",
    "job",
    "--host",
    "w1",
    "--agent",
    "fx",
    "--cursor",
    "start",
    "--kind",
    "message,turn_result",
  );
  await expect.poll(() => idsOf(results(named.seen()))).toEqual([pooled]);
  expect(textOf(named.seen())).toBe("pooled");
  expect(subscriber.pids("supervisor")).toEqual([]);

  const example = subscriber.spawn([process.execPath, join(repoRoot, "examples", "plain-subscriber.mjs"), "1"]);
  await hub.on("ci").say("big 2000000", ["-s", "job"]);
  await expect
    .poll(() => printedSoFar(example).map(({ text }) => text.slice(0, 6)))
    .toEqual(["before", "pooled", "demo", "hub's", "xxxxxx"]);
});

test("a cursor resumes anywhere, also inside a record and after a restart, with no gap or repeat", async ({
  farm: { hub: box },
}) => {
  const live = await box.follow();
  await box.newSession();
  await box.say("stream 500 ; big 2000000");
  box.kill("supervisor", "server");
  await box.say("stream 2");
  await box.stopSupervisor();
  await box.say("stream 3");
  await expect.poll(() => results(live.seen()).length).toBe(3);
  const seen = live.seen();
  expect(textOf(seen)).toBe(numbers(500) + "x".repeat(2_000_000) + numbers(2) + numbers(3));
  for (const index of [0, 250, seen.findIndex(({ type }) => type === "turn_result") - 1]) {
    const resumed = await box.follow("--cursor", seen[index].cursor);
    await expect
      .poll(() => idsOf(resumed.seen()).slice(0, seen.length - index - 1))
      .toEqual(idsOf(seen.slice(index + 1)));
    await resumed.stop();
  }
  for (const [cursor, fault] of [
    ["x y", "INVALID"],
    ["other.1", "FOREIGN"],
    [seen[0].cursor.replace(/\..*/, ".99999"), "FUTURE"],
  ])
    expect(jsonError(await box.acpbus(["--format", "json", "events", "--cursor", cursor])).data.detailCode).toBe(
      `EVENTS_CURSOR_${fault}`,
    );
});

test("a subscriber that has stalled holds up no turn, and then misses nothing", async ({ farm: { hub: box } }) => {
  await box.newSession();
  const stalled = await box.follow("--kind", "turn_result");
  stalled.running.child.kill("SIGSTOP");
  const session = await (await box.library()).ensureSession({ agent: box.agentCommand, cwd: box.project });
  for (let turn = 0; turn < 10; turn++)
    expect((await (await session.prompt("big 8000000")).result).text).toHaveLength(8_000_000);
  stalled.running.child.kill("SIGCONT");
  await expect.poll(() => new Set(idsOf(stalled.seen())).size).toBe(10);
  expect(stalled.seen()).toHaveLength(10);
});

test("a durable subscription resumes where it stopped, and keeps its filters", async ({ farm }) => {
  const [{ hub }, subscriber] = [farm, await farm.member("subscriber")];
  const flags = ["--durable", "audit", "--kind", "message"];
  await hub.newSession();
  const first = await subscriber.follow(...flags);
  await hub.say("echo a");
  await expect.poll(() => textOf(first.seen())).toBe("a");
  expect((await first.stop()).code).toBe(0);
  await hub.say("stream 300 ; echo b");
  await hub.stopSupervisor();
  await hub.say("echo c");
  const second = await subscriber.follow(...flags);
  await expect.poll(() => textOf([...first.seen(), ...second.seen()])).toBe(`a${numbers(300)}bc`);
  expect((await subscriber.acpbus(["events", "--durable", "audit"])).stderr).toContain("has other filters");
  await second.stop();
  expect((await subscriber.ask("events", "--durable", "audit", "--forget")).removed).toBe(true);
  await (await subscriber.follow("--durable", "audit")).stop();
});

test("copies share the work, and an event whose command failed or was killed comes again", async ({
  farm: { hub: box },
}) => {
  const session = await (await box.newSession(), await box.library()).ensureSession({
    agent: box.agentCommand,
    cwd: box.project,
  });
  const handler = box.write(
    "handler.sh",
    `read -r event
    if mkdir failed 2>/dev/null; then exit 1; fi
    if mkdir stuck 2>/dev/null; then kill -9 $(cat "$1.pid"); exit; fi
    printf '%s\\n' "$event" >> "$1"; sleep 0.1`,
  );
  const copies = {};
  for (const name of ["a", "b", "c"]) {
    box.write(name);
    copies[name] = await box.follow(
      "--durable",
      "jobs",
      "--kind",
      "turn_result",
      "--exec",
      shellWords(["sh", handler, name]),
    );
    box.write(`${name}.pid`, String(copies[name].running.child.pid));
  }
  const requests = [];
  for (let turn = 0; turn < 12; turn++) requests.push((await session.prompt("echo hello")).requestId);
  const handled = () =>
    ["a", "b", "c"].map((name) => jsonLines(readFileSync(box.path(name), "utf8")).map(({ requestId }) => requestId));
  await expect.poll(() => handled().flat().sort()).toEqual(requests.toSorted());
  expect(handled().filter((share) => share.length > 0).length).toBeGreaterThan(1);
  expect(
    Object.values(copies)
      .map(({ running }) => running.output.stderr)
      .join(""),
  ).toContain("it will be tried again");
});
