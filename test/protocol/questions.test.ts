import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { hasTerminal } from "../support/sandbox.ts";
import { agentFile, byCommand, reply, resultOf, test } from "./support.ts";

const EXTRAS = byCommand(agentFile("extras-agent.mjs"));
const contentOf = (said) => JSON.parse(/accept (\{.*\})/.exec(said)[1]);

test.for([1, 2])("in v%i a form is the callback's to fill in, and never the mode's", async (protocol, { open }) => {
  const session = await open({ protocol, permissionMode: "approve-all" });
  const answered = (onElicitation, prompt = "elicit") => reply(session, prompt, { onElicitation });
  expect(contentOf(await answered(() => ({ name: "x", count: "3" })))).toEqual({
    name: "x",
    colour: "green",
    count: 3,
  });
  expect(await answered(() => ({ name: "x", colour: "pink" }))).toBe("decline");
  expect(
    await answered(({ url }) => (url === "https://a.invalid/" ? {} : undefined), "elicit https://a.invalid/"),
  ).toBe("accept");
  expect(await answered(undefined, "elicit ; elicit https://a.invalid/")).toBe("decline\ndecline");
  const failing = await resultOf(session, "elicit", { nonInteractivePermissions: "fail" });
  expect(failing).toMatchObject({ text: "cancel", permissions: { unanswerable: 1 } });

  // The agent withdraws its request, which takes the question away from whoever was asked.
  const onPermissionRequest = (_, { signal }) => signal.aborted || once(signal, "abort").then(() => "allow_once");
  expect(await reply(session, "withdraw 20", { onPermissionRequest })).toBe("cancelled");
});

test("a form that waits is filled in with `approvals allow`, and stays until the answers fit", async ({
  cli,
  open,
}) => {
  const session = await open();
  const turn = await session.prompt("elicit", { nonInteractivePermissions: "wait" });
  await expect.poll(async () => (await session.status()).state).toBe("asking");
  const listing = (await cli("approvals", "list")).stdout;
  expect(listing).toContain("field: colour (one of red, green, blue; default green)");
  const allow = (...flags) => cli("approvals", "allow", listing.split(" ")[0], flags);
  const refused = await Promise.all([allow(), allow("--input-json", '{"name": "x", "count": 1.5}')]);
  expect(refused).toMatchObject([
    { code: 2, stderr: expect.stringContaining('"name" needs an answer') },
    { code: 2, stderr: expect.stringContaining('"count" must be a whole number') },
  ]);
  expect((await allow("--answer", "name=a=b", "--answer", "agree=yes")).code).toBe(0);
  expect(contentOf((await turn.result).text)).toEqual({ name: "a=b", colour: "green", agree: true });
});

test.skipIf(!hasTerminal)("on a terminal each field is asked for until its answer fits", async ({ cli }) => {
  const running = cli.onTerminal("demo", "exec", "elicit");
  for (const [shown, typed] of [
    [/Answer it\? \(y\/N\) $/, "y"],
    [/\nname .*: $/, "Zoë"],
    [/\ncolour .*: $/, ""],
    [/\ncount .*: $/, "many"],
    [/must be a whole number\.\s+count .*: $/, "2"],
    [/\nagree .*: $/, "n"],
  ]) {
    await expect.poll(() => running.output.stdout).toMatch(shown);
    running.child.stdin.write(`${typed}\n`);
  }
  expect(contentOf((await running).stdout)).toEqual({ name: "Zoë", colour: "green", count: 2, agree: false });
});

test("`auth` logs in by the method that is named, shows a link, and logs out", async ({ cli, cwd }) => {
  const [unnamed, piped] = await Promise.all([cli(EXTRAS, "auth", "login"), cli(EXTRAS, "auth", "login", "tty")]);
  expect(unnamed).toMatchObject({ code: 2, stderr: expect.stringContaining("Name one of: key, browser, tty") });
  expect(piped).toMatchObject({ code: 2, stderr: expect.stringContaining("needs a terminal") });
  expect(await cli(EXTRAS, "auth", "login", "browser")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("https://login.invalid/code"),
  });
  expect(await cli.json(EXTRAS, "auth", "status")).toMatchObject({
    state: "authenticated",
    accounts: [{ label: "browser" }],
  });
  await cli.quiet(EXTRAS, "auth", "logout");
  expect(existsSync(join(cwd, "login"))).toBe(false);
});

test.skipIf(!hasTerminal)("a terminal login runs the agent's own program there", async ({ cli, cwd }) => {
  expect((await cli.onTerminal(EXTRAS, "auth", "login", "tty")).code).toBe(0);
  expect(readFileSync(join(cwd, "login"), "utf8")).toBe("tty on a terminal");
});
