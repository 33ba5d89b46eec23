import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { lines } from "../support/sandbox.ts";
import { agentFile, byCommand, reply, resultOf, test } from "./support.ts";

/** Gives the turn once it has spoken. Only a steer or a cancel ends it. */
async function asleep(session, options) {
  const turn = await session.prompt("echo begun ; sleep 600000 ; echo woken", options);
  for await (const { sessionUpdate } of turn) if (sessionUpdate === "agent_message_chunk") break;
  return turn;
}

test.for([1, 2])(
  "in v%i a prompt joins the running turn, and its caller sees the rest of it",
  async (protocol, { cli, client, open }) => {
    const session = await open({ protocol });
    const turn = await asleep(session);
    const { requestId } = await cli.json("demo", "--steer", "--no-wait", "remember once");
    const [own, steer] = [await turn.result, await (await client.turn(requestId)).result];
    expect(own).toMatchObject({ status: "completed", text: "begun\nremembered\nwoken" });
    expect(steer).toMatchObject({ status: "completed", steeredInto: turn.requestId, text: "\nremembered\nwoken" });
    expect(steer.usage).toBeUndefined();
    expect(await cli.quiet("wait", requestId)).toBe("\nremembered\nwoken");
    // With no turn to join it is an ordinary prompt.
    expect(await reply(session, "recall", { steer: true })).toBe("once");
  },
);

test("one with stricter permissions than the running turn waits for a turn of its own", async ({ cli, open }) => {
  const turn = await asleep(await open(), { permissionMode: "approve-all" });
  const steer = cli("demo", "--deny-all", "--steer", "ask edit");
  await expect.poll(() => steer.output.stderr).toContain("queued: the running turn has other permissions");
  await turn.cancel();
  expect(await steer).toMatchObject({ code: 5, stdout: expect.stringContaining("reject_once") });
});

test("one that the agent declines runs next, once", async ({ open, cwd }) => {
  const session = await open({ agent: agentFile("extras-agent.mjs") });
  for (const text of ["promptRequired", "error"]) {
    await session.prompt("hold");
    expect(await resultOf(session, text, { steer: true })).toMatchObject({ status: "completed", text });
  }
  expect(lines(readFileSync(join(cwd, "noted"), "utf8"))).toEqual(
    ["promptRequired", "error"].flatMap((text) => ["prompt hold", `steer ${text}`, `prompt ${text}`]),
  );
});

test("for an agent that takes no steering it is queued, and the caller is told", async ({ box, cli, open }) => {
  await (await open({ agent: box.agentCommand })).prompt(box.gate());
  const steer = cli(byCommand(box.agentCommand), "--steer", "echo later");
  await expect.poll(() => steer.output.stderr).toContain("queued: fixture cannot take input during a turn");
  box.open();
  expect(await steer).toMatchObject({ code: 0, stdout: expect.stringContaining("later") });
});

test("after kill -9 of the supervisor, those that had joined are reported and not run again", async ({ box, open }) => {
  const session = await open({ protocol: 2 });
  const turn = await asleep(session);
  const steers = [];
  for (const note of ["first", "second"]) {
    steers.push(await session.prompt(`remember ${note} ; sleep 600000`, { steer: true }));
    for await (const { content } of steers.at(-1)) if (content?.text?.includes("remembered")) break;
  }
  const queued = await session.prompt("recall");
  box.kill("supervisor");
  for (const { result } of [turn, ...steers]) expect((await result).error.detailCode).toBe("TURN_INTERRUPTED");
  expect((await queued.result).text).toBe("first\nsecond");
  expect([await reply(session, "recall"), (await session.status()).queueDepth]).toEqual(["first\nsecond", 0]);
});
