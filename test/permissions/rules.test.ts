import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { lines, test } from "../support/sandbox.ts";
import { askAbout, eachOnALine, existing, policy, tryRead, tryTerminal, tryWrite } from "./support.ts";

const RULES = policy(
  { deny: "edit", path: "**/.env" },
  { allow: "edit", path: "src/**" },
  { allow: "execute", command: ["echo *", "true*"] },
);
const results = async (box, flags, ...steps) => lines((await box.exec(eachOnALine(...steps), flags)).stdout);

test.for([
  ["src/file", true],
  ["src/.env", false],
  ["src/link", false],
  ["src/../file", false],
])("a request, a file call and a redirection agree that %s may be edited: %s", async ([file, allowed], { box }) => {
  box.write("src/other");
  symlinkSync("../.env", box.path("src/link"));
  const steps = [`ask edit ${file}`, tryWrite(`${box.project}/${file}`), tryTerminal({ command: `echo a > ${file}` })];
  expect(await results(box, RULES, ...steps)).toEqual(
    allowed ? ["allow_once", "answered", "answered"] : ["reject_once", "refused", "refused"],
  );
  expect(existing(box, file)).toEqual(allowed ? [file] : []);
});

test("a terminal runs a whole shell line only if all of it is allowed", async ({ box }) => {
  const refused = [
    { command: "echo a && touch made" },
    { command: "echo $(touch made)" },
    { command: "sh", args: ["-c", "echo a; touch made"] },
    { command: "echo", args: ["a"], env: [{ name: "LD_PRELOAD", value: "made" }] },
    { command: "touch", args: ["made"], env: [{ name: "true", value: "1" }] },
  ];
  const steps = [...refused.map(tryTerminal), "shell echo a && echo b", "run echo $(touch made)"];
  expect(await results(box, RULES, ...steps)).toEqual([
    ...refused.map(() => "refused"),
    ...lines("a\nb\nexit=0\n$(touch made)\nexit=0"),
  ]);
  expect(existing(box, "made")).toEqual([]);
});

test("a request is judged with the paths of the tool call that announced it", async ({ box }) => {
  const announce = (toolCallId, path) => {
    const content = [{ type: "diff", path, newText: "new" }];
    const call = { sessionUpdate: "tool_call", toolCallId, title: "Editing", kind: "edit", content };
    return `update ${JSON.stringify(call)} ; ${askAbout({ toolCallId, locations: [{ path: "src/a" }] })}`;
  };
  expect(await results(box, RULES, announce("1", "src/b"), announce("2", ".env"))).toEqual([
    "allow_once",
    "reject_once",
  ]);
});

test("a refusal names its rule, and a file read does not hide it from the exit code", async ({ box }) => {
  expect(await box.run([...RULES, "exec", `read ${box.write("notes", "a")} ; ask edit .env`])).toMatchObject({
    code: 5,
    stdout: expect.stringContaining('refused by rule {"deny":"edit","path":"**/.env"}'),
  });
});

test("a read outside the directory needs a rule or --approve-all, and a file call never gets there", async ({
  box,
}) => {
  const outside = box.write("../outside/notes", "secret");
  symlinkSync(outside, box.path("link"));
  const steps = [`ask read ${outside}`, "ask read link", tryRead(outside), tryRead(box.path("link"))];
  expect(await results(box, [], ...steps)).toEqual(["reject_once", "reject_once", "refused", "refused"]);
  for (const flags of [["--approve-all"], policy({ allow: "read", path: "../outside/**" })])
    expect(await results(box, flags, ...steps)).toEqual(["allow_once", "allow_once", "refused", "refused"]);
});

test("state and config are out of reach even when they are inside the session's directory", async ({ box }) => {
  box.writeConfig({});
  const files = [
    join(box.state, "config.json"),
    box.write("../home/.acpx/config.json", "{}"),
    box.write(".acpbusrc.json", "{}"),
    box.path("alias"),
  ];
  symlinkSync(files[0], files[3]);
  const steps = files.flatMap((file) => [tryRead(file), tryWrite(file), `ask edit ${file}`]);
  const flags = ["--cwd", box.root, "--approve-all", ...policy({ allow: "*" })];
  expect(await results(box, flags, tryWrite(box.path("notes")), ...steps)).toEqual([
    "answered",
    ...files.flatMap(() => ["refused", "refused", "reject_once"]),
  ]);
  expect(files.map((file) => readFileSync(file, "utf8"))).toEqual(files.map(() => "{}"));
});
