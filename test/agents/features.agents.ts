// An agent's own features, used through acpbus in each version of ACP.
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { testedVersions } from "./adapters.ts";
import { callCue, cue } from "./model/script.ts";
import { expectReply } from "./turn.ts";
import { openBareWorkspace, openWorkspace } from "./workspace.ts";

const MCP_SERVER = join(import.meta.dirname, "mcp-server.mjs");
const RED_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";

describe.for(testedVersions().filter(({ speaksV2 }) => speaksV2))("$name v$protocol", (adapter) => {
  const { name } = adapter;
  const isCodex = name === "codex";

  test.runIf(isCodex)("auth login stores a key that later sessions use, and auth logout removes it", async () => {
    const files = (url: string) => {
      const config = String(adapter.files!(url)[".codex/config.toml"]);
      return { ".codex/config.toml": config.replace(/^env_key.*/m, "requires_openai_auth = true") };
    };
    const { acpbus, newSession, prompt, run, protocolFlags } = await openBareWorkspace({ ...adapter, files });
    const auth = [...protocolFlags, "--format", "json", name, "auth"];
    const status = async () => JSON.parse(await acpbus(...auth, "status"));
    expect(await status()).toMatchObject({
      state: "unauthenticated",
      methods: expect.arrayContaining([expect.objectContaining({ id: "api-key" })]),
    });
    await expect(newSession()).rejects.toThrow("Authentication required");
    expect((await run([...auth, "login", "api-key"])).exitCode, "there is no key to log in with").toBe(1);

    const login = await run([...auth, "login", "api-key"], { OPENAI_API_KEY: "sk-scripted-key" });
    expect(login.exitCode, login.stdout).toBe(0);
    expect(await status()).toMatchObject({ state: "authenticated" });
    await newSession();
    expectReply(await prompt(cue("note", "walnut")), "Noted walnut.");

    await acpbus(...auth, "logout");
    expect(await status()).toMatchObject({ state: "unauthenticated" });
  });

  test.runIf(isCodex)("the model and its effort reach the request, also after a restart", async () => {
    const { acpbus, prompt, run, model } = await openWorkspace(adapter);
    const unknown = await run([name, "set", "model", "no-such-model"]);
    expect(unknown.exitCode).toBe(1);
    const offered = /It offers: (.*)\./.exec(unknown.stderr + unknown.stdout)![1]!.split(", ");
    const other = offered.findLast((id) => id !== "gpt-5.5")!;
    await acpbus(name, "set", "model", other);
    await acpbus(name, "set", "reasoning_effort", "high");
    for (const word of ["first", "restarted"]) {
      expectReply(await prompt(cue("note", word)), `Noted ${word}.`);
      expect(model.requests.at(-1)).toMatchObject({ model: other, reasoning: { effort: "high" } });
      await acpbus("supervisor", "stop");
    }
  });

  test("an attached image reaches the model", async () => {
    const { prompt, project, model } = await openWorkspace(adapter);
    writeFileSync(join(project, "red.png"), RED_PIXEL, "base64");
    expectReply(await prompt(cue("note", "walnut"), ["--attach", "red.png"]), "Noted walnut.");
    const image = isCodex ? `"image_url":"data:image/png;base64,${RED_PIXEL}"` : `"data":"${RED_PIXEL}"`;
    expect(JSON.stringify(model.requests.at(-1))).toContain(image);
  });

  test.for([
    { how: "a relative path", command: "./server.mjs", args: [] },
    { how: "a name on PATH", command: "node", args: [MCP_SERVER] },
  ])("the tool of an MCP server started by $how runs only when it is allowed", async ({ command, args }) => {
    const { newSession, prompt, project } = await openBareWorkspace(adapter);
    symlinkSync(MCP_SERVER, join(project, "server.mjs"));
    const server = { name: "stamps", command, args, env: [{ name: "STAMP", value: "blue" }] };
    writeFileSync(join(project, "mcp.json"), JSON.stringify({ mcpServers: [server] }));
    const config = ["--mcp-config", "mcp.json"];
    await newSession(...config);
    const tool = isCodex ? { namespace: "mcp__stamps", name: "stamp" } : { name: "mcp__stamps__stamp" };
    const stamp = (file: string, mode: string) => prompt(callCue({ ...tool, input: { file } }), [...config, mode]);

    const [approved, denied] = [join(project, "approved"), join(project, "denied")];
    expectReply(await stamp(approved, "--approve-all"), "Stamped blue");
    expect(readFileSync(approved, "utf8")).toBe("blue");
    const refusal = await stamp(denied, "--deny-all");
    expect([refusal.exitCode, existsSync(denied)], refusal.transcript).toEqual([5, false]);
  });

  test.runIf(isCodex)("slash commands are listed, and /status is answered without the model", async () => {
    const { acpbus, project, model } = await openWorkspace(adapter);
    await expect.poll(() => acpbus(name, "commands")).toMatch(/^\/status /m);
    expect(await acpbus("--format", "quiet", name, "/status")).toContain(`**Directory:** ${project}`);
    expect(model.moves).toEqual([]);
  });
});
