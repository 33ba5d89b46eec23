import { describe, expect, test } from "vitest";
import { AGENTS } from "../../../model/agents.ts";
import { actionOf } from "../../../model/rules/action.ts";
import { readShellLine } from "../../../model/rules/shell-line.ts";

const command = "npm test | tee log";
const path = "/project/new.txt";
const diff = { type: "diff", path, oldText: null, newText: "text" };
const note = (text) => ({ type: "content", content: { type: "text", text } });
const located = { locations: [{ path }] };

describe("in the shapes that real adapters send", () => {
  test.each([
    ["claude", { title: "Run the tests", rawInput: { command, description: "Run the tests" } }, { rawInput: {} }],
    ["codex", { title: "Run command", rawInput: { command, cwd: "/sub" } }, undefined, "/sub"],
    ["gemini", { title: command, content: [note("[current working directory /sub] (Run)")] }, undefined, "/sub"],
    ["gemini", { title: command, content: [note("[in sub] (Run [it])")] }, undefined, "sub"],
    ["opencode", { title: "bash", rawInput: { command }, locations: [] }, { rawInput: { cwd: "/sub" } }, "/sub"],
    ["qwen", { title: `${command} (Run)`, rawInput: { command, directory: "/sub" } }, { title: "Shell" }, "/sub"],
  ])("%s's command and directory are found", (agent, call, announced, cwd) => {
    expect(actionOf({ kind: "execute", ...call }, AGENTS[agent].quirks, announced)).toMatchObject({ command, cwd });
  });

  test.each([
    ["claude", { rawInput: { file_path: path, content: "text" }, content: [diff], ...located }, { rawInput: {} }],
    ["codex", located, { title: "Editing files", content: [diff], ...located }],
    ["gemini", { content: [diff], ...located }],
    ["opencode", { rawInput: { filepath: path, diff: "+text" } }, { rawInput: {}, locations: [] }],
    ["qwen", { rawInput: { file_path: path }, locations: [{ path, line: null }] }],
  ])("%s's edited file is found", (agent, call, announced) => {
    expect(actionOf({ kind: "edit", ...call }, AGENTS[agent].quirks, announced).paths).toEqual([path]);
  });
});

test.each([
  { locations: [{ path: "a" }, { path: "b" }] },
  { locations: [{ path: "a" }], content: [{ ...diff, path: "b" }] },
  { content: [{ ...diff, path: "a", _meta: { move_path: "b" } }] },
  { rawInput: { paths: ["a", "b"] } },
  { rawInput: { source: "a", destination: "b" } },
  { rawInput: { filePath: "a", notebook_path: "b" } },
  { rawInput: { changes: { a: { type: "update", move_path: "b" } } } },
  { rawInput: { changes: [{ path: "a", kind: { move_path: "b" } }] } },
  { rawInput: { files: [{ filePath: "a", movePath: "b" }] } },
])("both files of %j are found", (call) => {
  expect(actionOf({ kind: "edit", ...call }, {}).paths.toSorted()).toEqual(["a", "b"]);
});

test("a request that holds only an id is filled in from the earlier tool call", () => {
  const announced = { kind: "execute", title: "Bash", rawInput: { command } };
  expect(actionOf({ toolCallId: "1", kind: null }, {}, announced)).toMatchObject({ kind: "execute", command });
});

test("a request's own command replaces the earlier one, and its paths add to the earlier ones", () => {
  const version = (name) => ({ kind: "execute", rawInput: { command: name }, locations: [{ path: name }] });
  expect(actionOf(version("new"), {}, version("old"))).toMatchObject({ command: "new", paths: ["new", "old"] });
});

test("a title is taken for the command only from an agent known to put it there", () => {
  expect(actionOf({ kind: "execute", title: "npm test" }, {}).command).toBeUndefined();
});

test("an editing tool's operation is not a command", () => {
  expect(actionOf({ kind: "edit", rawInput: { command: "str_replace", path } }, {}).command).toBeUndefined();
});

test.each([
  [{ command: ["bash", "-lc", "echo 'a'; rm b"] }, ["echo a", "rm b"]],
  [{ cmd: "echo", args: ["a; rm b", "$(rm c)"] }, ["echo a; rm b $(rm c)"]],
])("the words of %j keep their boundaries", (rawInput, commands) => {
  const line = readShellLine(actionOf({ kind: "execute", rawInput }, {}).command);
  expect(line.commands.map((each) => each.command)).toEqual(commands);
});

test("fields of the wrong type are ignored", () => {
  const call = { kind: "execute", locations: [null, { path: 1 }], content: "text", rawInput: { command: 1, cwd: {} } };
  expect(actionOf(call, AGENTS.claude.quirks)).toMatchObject({ paths: [], command: undefined, cwd: undefined });
});
