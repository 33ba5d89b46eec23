import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { MAX_ECHOES } from "../../model/reruns.ts";
import { shellWords, succeeded, test } from "../support/sandbox.ts";

const WATCH = ["--approve-all", "watch", "--glob", "src/**", "--debounce", "20"];

const reruns = (stderr) => [...stderr.matchAll(/\] changed: (.*)/g)].map(([, paths]) => paths);
const ended = ({ output }, runs) => expect.poll(() => output.stderr.split("waiting for changes").length - 1).toBe(runs);

test("edits during a turn give one rerun, the agent's own give none, and Ctrl-C cancels", async ({ box }) => {
  const steps = [
    box.mark("run"),
    box.gate(),
    `write ${box.path("src/own")} x`,
    "run touch src/built",
    "params prompt",
    "fail",
    "",
  ];
  box.write("src/a");
  const watching = box.run([...WATCH, `${steps.join(" ; ")}echo`]);
  await box.marked("run");
  box.write("src/a", "1");
  box.write("src/new/b");
  // A command claims the tick of the files' clock before it too, so it must not follow at once.
  await succeeded(box.run(["status"]));
  box.open();
  await ended(watching, 2);
  expect(watching.output.stdout).toContain(String.raw`\nchanged \"src/a\"\nadded \"src/new/b\"\n`);
  await expect.poll(() => watching.output.stderr).toMatch(/(command of the agent's was running: "src\/built"[^]*){2}/);

  await succeeded(box.spawn(["rm", "gate", "src/a"]));
  await expect.poll(() => box.ledger()).toHaveLength(3);
  watching.child.kill("SIGINT");
  const { code, stdout, stderr } = await watching;
  expect(reruns(stderr)).toEqual(['"src/a", "src/new/b"', '"src/a"']);
  expect([code, stdout]).toEqual([130, expect.stringContaining("cancelled")]);
});

test("edits that the agent never reports are bounded, its own output is no change, and a closed session ends it", async ({
  box,
}) => {
  box.write("src/out");
  const line = shellWords([
    ...box.command,
    "--agent",
    box.agent,
    ...WATCH,
    "-s",
    "w",
    `mark ${box.path("src/silent")} x ; echo`,
  ]);
  const watching = box.spawn(["sh", "-c", `exec ${line} > src/out 2>&1`]);
  const printed = () => readFileSync(box.path("src/out"), "utf8");
  await expect.poll(printed).toContain(`after ${MAX_ECHOES} reruns: "src/silent"\n`);
  await succeeded(box.run(["sessions", "close", "w"]));
  expect((await watching).code).toBe(4);
  expect(reruns(printed())).toEqual(Array(MAX_ECHOES).fill('"src/silent"'));
});

test("a spent budget ends it, and Ctrl-C between runs", async ({ box }) => {
  const spending = box.run([...WATCH, "--max-tokens", "20", "echo hi"]);
  await ended(spending, 1);
  box.write("src/a");
  expect((await spending).code).toBe(6);
  const idle = box.run([...WATCH, "--max-tokens", "none", "echo hi"]);
  await ended(idle, 1);
  idle.child.kill("SIGINT");
  expect((await idle).code).toBe(130);
});
