import { expect, test } from "vitest";
import {
  agentRow,
  AGENTS,
  builtInNameOf,
  canonicalAgentName,
  quirksOf,
  howToInstall,
  packagesFor,
} from "../../model/agents.ts";

test("each built-in agent is recognised by its command, in acpx's spelling too", () => {
  for (const [name, { argv, acpxCommand, quirks = {} }] of Object.entries(AGENTS)) {
    expect(builtInNameOf(acpxCommand ?? argv.join(" "))).toBe(name);
    expect(quirksOf(argv), name).toEqual(quirks);
  }
});

test.each([
  ["npx  -y @agentclientprotocol/codex-acp@9.9.9", "codex"],
  ["npx -y @agentclientprotocol/codex-acp", "codex"],
  ["npx -y @agentclientprotocol/codex-acp --flag", undefined],
  ["node agent.js", undefined],
])("the command %j names the sessions of %s", (line, name) => expect(builtInNameOf(line)).toBe(name));

test.each([
  [["/opt/bin/codex-acp"], undefined],
  [["npx", "-y", "@agentclientprotocol/codex-acp@^1.1.5"], undefined],
  [["./wrapper.sh"], "@agentclientprotocol/codex-acp"],
  [["gemini", "--acp"], "codex-acp"],
])("the command %j, reporting the name %s, has Codex's quirks", (argv, reportedName) => {
  expect(quirksOf(argv, reportedName)).toEqual(AGENTS.codex.quirks);
});

test("an unknown agent has no quirks", () => {
  expect(quirksOf(["node", "my-codex-acp.js"], "mine")).toEqual({});
});

test("an older release has its own quirks as well", () => {
  const { older, quirks } = AGENTS.codex;
  expect(quirksOf(["codex-acp"], undefined, "1.10.0")).toEqual({ ...quirks, ...older.quirks });
  expect(quirksOf(["codex-acp"], undefined, older.before)).toEqual(quirks);
});

test("names are matched whatever their case, and what every object has is no agent", () => {
  expect([" Codex ", "Factory-Droid"].map(canonicalAgentName)).toEqual(["codex", "droid"]);
  expect(["constructor", "__proto__"].map((name) => agentRow(canonicalAgentName(name)))).toEqual([
    undefined,
    undefined,
  ]);
});

test.each([
  ["v20.19.0", "2.13.0"],
  ["v22.14.0", "2.13.0"],
  ["v22.15.0", "2.14.1"],
  ["v24.0.0", "2.14.1"],
])("on Node %s, Codex's adapter is installed at %s", (node, version) => {
  expect(Object.values(packagesFor(AGENTS.codex, node))).toEqual([version]);
});

test("an agent with no release for this Node is not installed, and names the Node that it needs", () => {
  expect(packagesFor(AGENTS.pi, "v20.19.0")).toBeUndefined();
  expect(howToInstall(AGENTS.pi, "v20.19.0")).toMatch(/Node 22\.19 or later/);
  expect(howToInstall(AGENTS.pi, "v22.19.0")).toMatch(/installs itself/);
});
