import { readdirSync, readlinkSync } from "node:fs";
import { expect } from "vitest";
import { isAlive } from "../support/processes.ts";
import { succeeded, test } from "../support/sandbox.ts";

test.for(["exec hi", "sessions new"])(
  "`%s` times out on an agent that never answers, shows its stderr and leaves no process",
  async (line, { box }) => {
    // A shell, which has spoken long before the limit however busy the machine is.
    box.agentCommand = ["sh", "-c", 'trap "" TERM; echo "agent $$ is mute" >&2; exec sleep 600'];
    const env = { ACPBUS_STARTUP_TIMEOUT_MS: "1000" };
    const { code, stderr } = await box.run(["--format", "quiet", ...line.split(" ")], { env });
    expect([code, stderr]).toEqual([3, expect.stringMatching(/AGENT_STARTUP_TIMEOUT.*agent \d+ is mute/)]);
    expect(isAlive(Number(/agent (\d+)/.exec(stderr)[1]))).toBe(false);
  },
);

test.for(["prompt", "exec"])("%s fails when the agent exits though its child holds stdout", async (verb, { box }) => {
  if (verb === "prompt") await box.newSession();
  const { code, stdout, stderr } = await box[verb]("abandon");
  expect([code, stderr]).toEqual([1, expect.stringMatching(/AGENT_DISCONNECTED.*exit=9/)]);
  expect(isAlive(Number(stdout))).toBe(false);
});

test("an unknown request from the agent gets -32601, and the user sees no error", async ({ box }) => {
  await box.newSession();
  const { code, stdout, stderr } = await box.run(["unknown-request"]);
  expect([code, stdout]).toEqual([0, "error -32601\n\n[done] end_turn\n"]);
  expect(stderr).toMatch(/^\[acpbus\] session .*\n$/);
});

test("an agent is not retired while it goes on emitting past its ttl", async ({ box }) => {
  await box.newSession();
  const pid = Number(await box.say("pid ; chatter 3000 20", ["--ttl", "1.5"]));
  await expect.poll(() => isAlive(pid)).toBe(false);
  await box.json(["sessions", "close"]);
  expect(await succeeded(box.run(["--format", "json", "sessions", "watch"]))).toContain("chatter done");
});

test("the supervisor holds none of its starter's descriptors, so $(...) returns", async ({ box }) => {
  const held = box.path("held");
  const script = `exec 3>${held} 9>${held} 200>${held}; id=$("$@" 2>&1 4>&1 201>&1); echo "$id"`;
  const command = [...box.command, "--agent", box.agent, "--format", "quiet", "sessions", "new"];
  expect(await succeeded(box.spawn(["bash", "-c", script, "bash", ...command]))).toMatch(/^\w+\n$/);
  const descriptors = ["supervisor", "server", "watchdog", "agent"].flatMap((role) => {
    const folder = `/proc/${box.pids(role)[0]}/fd`;
    return readdirSync(folder).flatMap((fd) => targetOf(`${folder}/${fd}`));
  });
  expect(descriptors).toContain("/dev/null");
  expect(descriptors).not.toContain(held);
});

function targetOf(link) {
  try {
    return [readlinkSync(link)];
  } catch {
    // It was closed after the folder was listed.
    return [];
  }
}
