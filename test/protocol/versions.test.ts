import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { jsonLines, succeeded } from "../support/sandbox.ts";
import { agentFile, reply, resultOf, test } from "./support.ts";

const offers = (messages) =>
  messages.filter(({ method }) => method === "initialize").map(({ params }) => params.protocolVersion);

test("a session keeps the version that it was given, and JSON is what crossed the pipe", async ({ box, cli, open }) => {
  await succeeded(cli("demo", "--protocol", "2", "sessions", "new"));
  const session = await open();
  // Another key restarts the agent.
  const first = await session.prompt("remember teal", { env: { ...box.env, SOME_KEY: "other" } });
  await first.result;
  const raw = jsonLines(await succeeded(cli("--format", "json", "wait", first.requestId)));
  expect(offers(raw)).toEqual([2]);
  const prompt = raw.find(({ method }) => method === "session/prompt");
  expect(prompt.params.idempotencyKey).toBe(first.requestId);
  expect(raw.filter(({ id }) => id === prompt.id).at(-1).result).toEqual({ messageId: expect.any(String) });
  expect(raw.findLast(({ params }) => params?.update).params.update).toMatchObject({
    state: "idle",
    stopReason: "end_turn",
  });

  const back = jsonLines(await succeeded(cli("--format", "json", "demo", "--protocol", "1", "recall")));
  expect([offers(back), back.at(-1).result.stopReason]).toEqual([[1], "end_turn"]);
  expect(JSON.stringify(back)).toContain("teal");
});

test("history, usage, archives and watchers see a v2 turn as any other", async ({ cli, open, cwd }) => {
  const session = await open({ protocol: 2 });
  const result = await resultOf(session, "revise draft final ; plan ; subagent aside ; diff ; notice careful");
  expect(result).toMatchObject({ status: "completed", text: "final", usage: { totalTokens: expect.any(Number) } });
  expect(await resultOf(session, "fail -32001")).toMatchObject({
    status: "failed",
    error: { agentError: { code: -32001 } },
  });
  const sleeper = await session.prompt("think ; sleep 600000");
  for await (const { sessionUpdate } of sleeper) if (sessionUpdate === "agent_thought_chunk") await sleeper.cancel();
  expect(await sleeper.result).toMatchObject({ status: "cancelled", stopReason: "cancelled" });
  await session.close();
  const [history, usage, quiet, text] = await Promise.all([
    cli.json("demo", "sessions", "history"),
    cli.json("demo", "usage", "--by", "session"),
    cli.quiet("demo", "sessions", "watch"),
    succeeded(cli("demo", "sessions", "watch")),
    succeeded(cli("demo", "sessions", "export", "--output", "out.json")),
  ]);
  expect(history.entries[1].textPreview).toMatch(/^final \[tool:/);
  const spent = result.usage.totalTokens + (await sleeper.result).usage.totalTokens;
  expect(JSON.stringify(usage)).toContain(`"totalTokens":${spent}`);
  expect(quiet).toBe("final");
  expect(text).toMatch(
    /draft\n\n\[revised\]\nfinal\n\n\[plan\][^]*\(idle\)\n {2}aside[^]*\+hello, world[^]*\[notice\] info: careful[^]*completed: end_turn/,
  );
  expect(readFileSync(join(cwd, "out.json"), "utf8")).toMatch(/"Text": ?"final"/);
});

test("the config chooses v2, a flag overrules it, and an agent with only v1 gets that", async ({ box, cli }) => {
  const demo = { argv: [...box.command, "demo-agent"], protocol: 2 };
  box.writeConfig({ agents: { two: demo, old: { argv: box.agentCommand, protocol: 2 } } });
  const [two, one, old] = await Promise.all([
    cli("--format", "json", "two", "exec", "echo hi"),
    cli("--format", "json", "--protocol", "1", "two", "exec", "echo hi"),
    cli("old", "exec", "params initialize"),
  ]);
  expect([offers(jsonLines(two.stdout)), offers(jsonLines(one.stdout))]).toEqual([[2], [1]]);
  expect(old).toMatchObject({ code: 0, stderr: expect.stringContaining("does not speak ACP v2, so v1 is used") });
  expect(old.stdout).toContain('{"protocolVersion":1,"clientCapabilities":{"fs":{"readTextFile":true');
});

test("an agent with only v2 gets it unasked, and rules judge its requests by their subject", async ({ open, cwd }) => {
  const rules = [
    { allow: "execute", command: "npm test*" },
    { allow: "edit", path: "src/**" },
    { deny: "edit", path: "**/.env" },
  ];
  const session = await open({ agent: agentFile("v2-only-agent.mjs"), permissionPolicy: { rules } });
  const command = (line, where = cwd) => ({ type: "command", command: line, cwd: where });
  const change = (fields) => ({
    type: "tool_call",
    toolCall: { toolCallId: crypto.randomUUID(), kind: "edit", content: [{ type: "diff", changes: [fields] }] },
  });
  for (const [subject, option] of [
    [command("npm test"), "allow_once"],
    [command("npm test && git push"), "reject_once"],
    [command("npm test", "/"), "reject_once"],
    [change({ operation: "modify", path: join(cwd, "src/a.ts") }), "allow_once"],
    [change({ operation: "add", path: join(cwd, "src/.env") }), "reject_once"],
    [change({ operation: "move", oldPath: join(cwd, ".env"), path: join(cwd, "src/a.ts") }), "reject_once"],
    // Its title says "Read", which the default mode would allow.
    [{ type: "_custom" }, "reject_once"],
  ])
    expect(await reply(session, JSON.stringify(subject)), JSON.stringify(subject)).toBe(option);
});
