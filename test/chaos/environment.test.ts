import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";

const withColour = (COLOUR) => ({ env: { COLOUR } });

function filesHolding(box, value) {
  return [box.state, box.home]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).includes(value));
}

test("each agent gets its own caller's environment, not that of whoever started the supervisor", async ({ box }) => {
  await box.newSession(["-s", "first"], withColour("red"));
  await box.newSession(["-s", "second"]);
  expect(await box.say("env COLOUR", ["-s", "first"], withColour("red"))).toBe("red");
  expect(await box.say("env COLOUR", ["-s", "second"])).toBe("(unset)");
});

test("a caller with another environment gets a restarted agent and the same conversation", async ({ box }) => {
  await box.newSession([], withColour("red"));
  await box.say("remember first ; echo ok", [], withColour("red"));
  expect(await box.say("env COLOUR ; recall", [], withColour("blue"))).toBe("bluefirst");
  expect(await box.say("env COLOUR ; recall")).toBe("(unset)first");
  expect(box.pids("agent")).toHaveLength(1);
});

test("variables that a shell changes by itself do not restart the agent", async ({ box }) => {
  await box.newSession();
  const noise = { SHLVL: "7", OLDPWD: "/", _: "/bin/env", TERM: "dumb", COLUMNS: "31" };
  expect(await box.say("pid", [], { env: noise })).toBe(await box.say("pid"));
});

test("an agent that cannot reload never serves a caller with other credentials", async ({ box }) => {
  box.agentFlags = ["--no-load"];
  const withKey = (SERVICE_API_KEY) => ({ env: { SERVICE_API_KEY } });
  await box.newSession([], withKey("first"));
  await box.say("remember first ; echo ok", [], withKey("first"));
  expect(await box.prompt(box.mark("ran"), [], withKey("second"))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("AGENT_IDENTITY_CONFLICT"),
  });
  expect(await box.say("recall", [], withKey("first"))).toBe("first");
  expect(box.ledger()).toEqual([]);
});

test("queued prompts keep their callers' environments through a kill, with no value on disk", async ({ box }) => {
  box.hasOwnCodeCache = true;
  const values = { PLAIN: "plain-value-5c1f0e", SERVICE_API_KEY: "secret-value-9b7d22" };
  await box.newSession([], { env: values });
  await box.occupy();
  const queued = [];
  for (const env of [values, { PLAIN: "short" }])
    queued.push(await box.enqueue("shell echo ${#PLAIN} visible-prompt", ["--approve-all"], { env }));
  const leaks = () => Object.values(values).flatMap((value) => filesHolding(box, value));

  box.kill("supervisor");
  await expect.poll(() => box.processes()).toEqual([]);
  expect(leaks()).toEqual([]);
  expect((await box.wait(queued[0])).stdout).toMatch(/^18 /);
  expect((await box.wait(queued[1])).stdout).toMatch(/^5 /);
  await box.stopSupervisor();
  expect(leaks()).toEqual([]);
  // The search does find what is stored in the clear.
  expect(filesHolding(box, "visible-prompt")).not.toEqual([]);
});

test("a secret that a dying agent prints on stderr is not stored", async ({ box }) => {
  box.hasOwnCodeCache = true;
  const env = { SERVICE_API_KEY: "secret-value-9b7d22" };
  const agent = `sh -c 'echo "bad key $SERVICE_API_KEY" >&2; exit 3'`;
  const { stderr } = await box.acpbus(["--agent", agent, "--verbose", "sessions", "new"], { env });
  expect(stderr).toContain("bad key");
  await box.stopSupervisor();
  expect(filesHolding(box, env.SERVICE_API_KEY)).toEqual([]);
});

test("the caller's umask reaches the agent, its terminals and the files written for it", async ({ box }) => {
  await box.newSession();
  for (const [umask, mode] of [
    ["0002", 0o664],
    ["0027", 0o640],
  ]) {
    const steps = `umask ; run sh -c umask ; write ${box.path(umask)} text`;
    const command = [...box.command, "--agent", box.agent, "--format", "quiet", "--approve-all", "prompt", steps];
    const reply = await succeeded(box.spawn(["sh", "-c", `umask ${umask}; exec "$@"`, "sh", ...command]));
    expect(reply).toBe(`${umask}${umask}\nexit=0written\n`);
    expect(statSync(box.path(umask)).mode & 0o777).toBe(mode);
  }
});
