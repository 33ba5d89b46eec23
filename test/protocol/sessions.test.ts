import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { jsonError, lines } from "../support/sandbox.ts";
import { agentFile, byCommand, reply, resultOf, test } from "./support.ts";

const EXTRAS = agentFile("extras-agent.mjs");

test("a fork begins with its source's conversation and settings, and then goes its own way", async ({ cli, open }) => {
  const source = await open({ protocol: 2, model: "large" });
  await reply(source, "remember shared");
  expect(await cli.json("demo", "sessions", "fork", "copy")).toMatchObject({ name: "copy", forkedFrom: source.id });
  const fork = await open({ name: "copy" });
  expect(await reply(fork, "remember own ; recall ; settings")).toMatch(/shared\nown\n.*large/);
  expect(await reply(source, "recall")).toBe("shared");
  const { entries } = await cli.json("demo", "sessions", "history", "copy");
  expect(entries.map(({ textPreview }) => textPreview).slice(0, 2)).toEqual(["remember shared", "remembered"]);
  await expect(source.fork("copy")).rejects.toMatchObject({ failure: { detailCode: "SESSION_NAME_TAKEN" } });
});

test("a new name finds the session and titles the agent's conversation, and a delete removes both", async ({
  cli,
  open,
  cwd,
}) => {
  const session = await open({ name: "old" });
  await reply(session, "remember kept");
  expect(await cli.json("demo", "sessions", "rename", "old", "new")).toMatchObject({ name: "new", title: "new" });
  expect((await open({ name: "new" })).id).toBe(session.id);
  expect((await cli("demo", "-s", "old", "recall")).code).toBe(4);
  const listed = async () => (await cli.json("demo", "sessions", "list", "--filter-cwd", cwd)).sessions;
  expect(await listed()).toMatchObject([{ title: "new" }]);
  expect(await cli.quiet("demo", "sessions", "delete", "new")).toBe(session.id);
  expect([await listed(), await cli.quiet("demo", "sessions", "list", "--local")]).toEqual([
    [],
    expect.not.stringContaining(session.id),
  ]);
});

test("what an agent cannot do is refused by name, and harms nothing", async ({ box, cli, open }) => {
  const agent = box.agentCommand;
  const session = await open({ agent });
  await reply(session, "remember safe");
  const lacks = (what) => ({
    failure: { detailCode: "CAPABILITY_UNSUPPORTED", message: expect.stringContaining(`fixture cannot ${what}`) },
  });
  await expect(session.fork("copy")).rejects.toMatchObject(lacks("fork"));
  await expect(session.delete()).rejects.toMatchObject(lacks("delete"));
  await expect(open({ agent, name: "wide", directories: [box.home] })).rejects.toMatchObject(lacks("work in extra"));
  expect((await cli(byCommand(agent), "sessions", "rename", "ours")).stderr).toContain(
    "only acpbus knows the new name",
  );
  expect(await reply(session, "recall")).toBe("safe");
  await session.delete({ local: true });
  expect(await cli.json(byCommand(agent), "sessions", "list", "--local")).not.toContainEqual(
    expect.objectContaining({ name: "ours" }),
  );
});

test("the agent's list comes a page at a time, or whole, and one that loops is an error", async ({ cli }) => {
  const list = (...flags) => cli.json(byCommand(EXTRAS), "sessions", "list", flags);
  const [page, all, looping] = await Promise.all([
    list("--cursor", "20"),
    list("--all"),
    cli(byCommand([...EXTRAS, "--looping"]), "--format", "json", "sessions", "list", "--all"),
  ]);
  expect([page.sessions[0].sessionId, page.sessions.length, page.nextCursor]).toEqual(["s20", 20, "40"]);
  expect([all.sessions.length, all.nextCursor]).toEqual([45, undefined]);
  expect(jsonError(looping).data.detailCode).toBe("AGENT_LIST_LOOPS");
});

test("an extra directory is open to file calls under the same rules, and its neighbour is not", async ({
  box,
  cli,
  open,
}) => {
  const [file, secret, neighbour] = ["extra/a.txt", "extra/.env", "extra-not/a.txt"].map((name) =>
    box.write(name, "text"),
  );
  expect((await cli("demo", "sessions", "new", "--add-dir", file)).code).toBe(2);
  await cli.quiet("demo", "sessions", "new", "--add-dir", "../extra");
  const session = await open();
  expect(await reply(session, `dirs ; read ${file}`)).toBe(`${box.path("extra")}\ntext`);
  const loose = { permissionMode: "approve-all", permissionPolicy: { rules: [{ deny: "*", path: "**/.env" }] } };
  const said = await reply(
    session,
    `write ${file} new ; write ${secret} new ; read ${neighbour} ; write ${neighbour} new`,
    loose,
  );
  expect(lines(said).map((line) => line.split(" ")[0])).toEqual(["wrote", "error:", "error:", "error:"]);
  expect([file, secret, neighbour].map((path) => readFileSync(path, "utf8").trim())).toEqual(["new", "text", "text"]);

  expect(await cli.quiet("demo", "commands")).toContain("recall");
  expect(await session.commands()).toContainEqual(expect.objectContaining({ name: "echo", input: { hint: "TEXT" } }));
  expect(await reply(session, "/echo sent")).toBe("sent");
});

test("attachments become the blocks that suit them, unless the agent does not take those", async ({
  box,
  cli,
  cwd,
}) => {
  const files = {
    "a.png": Buffer.from([0x89, 0x50]),
    "main.ts": "\uFEFFlet é;\r\n",
    "data.bin": Buffer.from([0, 0xff]),
  };
  const attach = (name, content) => ["--attach", box.write(join(cwd, name), content)];
  const exec = (...flags) => cli(byCommand(box.agentCommand), "--format", "quiet", "exec", ...flags, "params prompt");
  const [sent, audio, utf16] = await Promise.all([
    exec(...Object.entries(files).map((file) => attach(...file))),
    exec(attach("a.wav", "RIFF")),
    exec(attach("wide.py", Buffer.from("\uFEFFx = 1", "utf16le"))),
  ]);
  expect(JSON.parse(sent.stdout).slice(1)).toMatchObject([
    { type: "image", mimeType: "image/png", data: "iVA=" },
    { type: "resource", resource: { uri: `file://${cwd}/main.ts`, mimeType: "text/plain", text: "let é;\r\n" } },
    { type: "resource", resource: { mimeType: "application/octet-stream", blob: "AP8=" } },
  ]);
  expect(audio).toMatchObject({ code: 2, stderr: expect.stringContaining("does not take audio") });
  expect(utf16).toMatchObject({ code: 2, stderr: expect.stringContaining("wide.py: not UTF-8") });
});

test("`_meta` goes to the agent and comes back, and a request that we give up is withdrawn", async ({ open, cwd }) => {
  const [session, _meta] = [await open({ agent: EXTRAS }), { trace: { id: 7 } }];
  const turn = await session.prompt("hi", { _meta });
  for await (const update of turn) expect(update._meta).toEqual(_meta);
  expect(await turn.result).toMatchObject({ text: "hi", _meta });

  const noted = () => (existsSync(join(cwd, "noted")) ? readFileSync(join(cwd, "noted"), "utf8") : "");
  const hung = resultOf(session, "hang");
  await expect.poll(noted).toContain("prompt hang");
  await session.cancel();
  expect((await hung).status).toBe("cancelled");
  await expect.poll(noted).toMatch(/prompt hang\nwithdrawn \d+\n$/);
});
