import { join } from "node:path";
import { expect } from "vitest";
import { standIn } from "../features/support.ts";
import { entry, sessionIn, test } from "./support.ts";

const registry = await import(entry("agent-registry"));
const CODEX = "@agentclientprotocol/codex-acp";

test("names resolve whatever their case, overrides come first, and unknown names come back", () => {
  const { list, resolve } = registry.createAgentRegistry({ overrides: { Kimi: "my-kimi acp", mine: ["a", "b"] } });
  expect(list()).toHaveLength(27);
  expect(["GEMINI", "factorydroid", "kimi", "mine", "./other", "constructor"].map(resolve)).toEqual([
    ["gemini", "--acp"],
    ["droid", "exec", "--output-format", "acp"],
    "my-kimi acp",
    ["a", "b"],
    "./other",
    "constructor",
  ]);
});

test("inspect finds an agent on PATH or through the caller's resolvers, and says what is missing", ({ box }) => {
  const launchOf = (name, options) => registry.createAgentRegistry(options).inspect(name)?.launch;
  const kimi = standIn(box, "kimi");
  expect(launchOf("kimi")).toEqual({ kind: "installed", argv: [kimi, "acp"] });
  expect(launchOf("kimi", { resolveExecutable: () => undefined })).toEqual({
    kind: "missing",
    requirements: [{ kind: "command", name: "kimi" }],
  });
  expect(launchOf("codex")).toEqual({ kind: "missing", requirements: [{ kind: "package", name: CODEX }] });
  box.write("package/package.json", JSON.stringify({ name: CODEX, bin: { "codex-acp": "cli.js" } }));
  expect(launchOf("codex", { resolvePackageRoot: () => box.path("package") })).toEqual({
    kind: "installed",
    argv: [process.execPath, box.write("package/cli.js")],
  });
  expect(launchOf("unknown")).toBeUndefined();
});

test("the tables and the plain functions agree", () => {
  const names = registry.listBuiltInAgents();
  expect([names.length, registry.DEFAULT_AGENT_NAME]).toEqual([26, "codex"]);
  for (const name of names) {
    expect(registry.resolveAgentArgv(name)).toEqual(registry.AGENT_ARGV_REGISTRY[name]);
    expect(registry.resolveAgentCommand(name)).toBe(registry.AGENT_REGISTRY[name]);
  }
  expect(registry.mergeAgentRegistry({ " Mine ": " run " })).toEqual({ ...registry.AGENT_REGISTRY, mine: "run" });
  expect(registry.normalizeAgentName(" Factory-Droid ")).toBe("factory-droid");
  expect(registry.resolveCanonicalAgentName(" Factory-Droid ")).toBe("droid");
});

test("an npm adapter launches through npx until it is installed", ({ box }) => {
  const command = registry.AGENT_REGISTRY.codex;
  expect(registry.findBuiltInAgentPackage(command)).toEqual(registry.BUILT_IN_AGENT_PACKAGES.codex);
  expect(registry.findBuiltInAgentPackage("kimi acp")).toBeUndefined();
  expect(registry.resolveInstalledBuiltInAgentLaunch(command)).toBeUndefined();
  expect(registry.resolveBuiltInAgentLaunch(command)).toEqual(registry.resolvePackageExecBuiltInAgentLaunch(command));
  expect(registry.resolveBuiltInAgentLaunch(command)).toMatchObject({ source: "package-exec", packageName: CODEX });
  standIn(box, "codex-acp");
  expect(registry.resolveBuiltInAgentLaunch(command)).toMatchObject({
    source: "installed",
    command: join(box.bin, "codex-acp"),
  });
});

test("a runtime starts the installed copy of an adapter that the registry names by npx", async ({ box, open }) => {
  standIn(box, "codex-acp", "export ORIGIN=installed");
  box.write(join(box.bin, "npx"), "#!/bin/sh\nexit 1\n", 0o755);
  expect(await (await sessionIn(open("in-process"), { agent: "codex" })).say("env ORIGIN")).toBe("installed");
});
