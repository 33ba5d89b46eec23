import { describe, expect } from "vitest";
import { hasTerminal, jsonLines, numbers, succeeded, test } from "../support/sandbox.ts";

const QUIET = ["--format", "quiet"];
const JSON_STRICT = ["--format", "json", "--json-strict"];

test("text shows the reply between blocks, with the session's banner on stderr", async ({ box }) => {
  const id = await box.newSession();
  expect(await box.run(["think hmm ; echo hello ; ask read"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /^\[thinking\] hmm\n\nhello\n\n\[tool\] read something \(pending\)\n[^]*\n\[done\] end_turn\n$/,
    ),
    stderr: `[acpbus] session cwd (${id}) · ${box.project} · agent connected\n`,
  });
});

test("quiet prints the reply alone, and its tokens on stderr", async ({ box }) => {
  expect(await box.exec("think hmm ; echo hel ; echo lo")).toMatchObject({
    code: 0,
    stdout: "hello\n",
    stderr: "[acpbus] tokens: input=10 output=5 total=15\n",
  });
});

test("json is the raw traffic: from initialize in exec, from the prompt in a warm session", async ({ box }) => {
  const outline = (text) => jsonLines(text).map(({ method, result }) => method ?? result.stopReason ?? "result");
  const turn = ["session/prompt", "session/update", "end_turn"];
  const cold = await succeeded(box.exec("echo hello", JSON_STRICT));
  expect(outline(cold)).toEqual(["initialize", "result", "session/new", "result", ...turn]);
  await box.newSession();
  expect(outline(await succeeded(box.run([...JSON_STRICT, "echo hello"])))).toEqual(turn);
});

test("the agent's stderr shows only with --verbose", async ({ box }) => {
  await box.newSession();
  expect((await box.prompt("stderr psst ; echo ok")).stderr).not.toContain("psst");
  const verbose = box.prompt(`stderr psst ; ${box.gate()} ; echo ok`, ["--verbose"]);
  await expect.poll(() => verbose.output.stderr).toContain("psst");
  box.open();
  expect((await verbose).code).toBe(0);
});

describe.for(["prompt", "exec"])("in %s", (verb) => {
  const prepare = (box) => verb === "prompt" && box.newSession();

  test("a line that is not JSON does not fail the turn, and is never printed", async ({ box }) => {
    await prepare(box);
    expect(await box.run([...QUIET, verb, "garbage ; echo ok"])).toMatchObject({ code: 0, stdout: "ok\n" });
    const { code, stdout, stderr } = await box.run([...JSON_STRICT, verb, "garbage ; stderr noise ; echo ok"]);
    expect([code, stderr, jsonLines(stdout).at(-1).result.stopReason]).toEqual([0, "", "end_turn"]);
  });

  test("a reader that starts late gets every chunk, and then the error", async ({ box }) => {
    await prepare(box);
    const command = [...box.command, "--agent", box.agent, ...JSON_STRICT, verb];
    const lateReader = '{ "$@"; echo "exit $?" >&2; } | { until [ -e gate ]; do sleep 0.05; done; cat; }';
    const pipeline = box.spawn(["sh", "-c", lateReader, "sh", ...command, `stream 5000 ; ${box.mark("sent")} ; fail`]);
    await box.marked("sent");
    // The turn is over for everyone but the reader.
    if (verb === "prompt") await box.say("echo next");
    box.open();
    const { stdout, stderr } = await pipeline;
    const messages = jsonLines(stdout);
    expect(messages.map(({ params }) => params?.update?.content.text ?? "").join("")).toBe(numbers(5000));
    expect([messages.at(-1).error.message, stderr]).toEqual(["scripted failure", "exit 1\n"]);
  });

  test("a 20 MB update arrives whole, also when written in 4 KB pieces", async ({ box }) => {
    await prepare(box);
    for (const step of ["big", "big-pieces"]) {
      const { code, stdout } = await box.run([...QUIET, verb, `${step} 20000000`]);
      expect([code, stdout.length, stdout.replace(/^x+/, "")]).toEqual([0, 20_000_001, "\n"]);
    }
  });

  test("a reader that closes the pipe early is not an error", async ({ box }) => {
    await prepare(box);
    const command = [...box.command, "--agent", box.agent, ...QUIET, verb, "stream 100000"];
    const early = await box.spawn(["sh", "-c", '{ "$@"; echo "exit $?" >&2; } | head -n 1', "sh", ...command]);
    expect(early).toMatchObject({ stdout: "0\n", stderr: "exit 0\n" });
  });
});

test.skipIf(!hasTerminal)("escape sequences in text and titles are inert on a terminal", async ({ box }) => {
  for (const format of ["text", "quiet"]) {
    const screen = await succeeded(box.onTerminal(["--format", format, "exec", "escapes"]));
    expect(screen).toMatch(/before.*after/);
    for (const active of ["\x1b[2J", "\x1b[31m", "\x1b]", "\x1b[1A", "\x07", "\x9b", "\rafter"])
      expect(screen).not.toContain(active);
  }
});

test("escape sequences are unchanged in JSON", async ({ box }) => {
  const messages = jsonLines(await succeeded(box.exec("escapes", JSON_STRICT)));
  expect(messages.flatMap(({ params }) => params?.update ?? [])).toMatchObject([
    { content: { text: "before\x1b[2J\x1b[31m\x1b]0;window title\x07\x9b1A\rafter" } },
    { title: "title\x1b[1A\x1b]8;;file:///link\x1b\\end" },
  ]);
});

test("--suppress-reads leaves a file's content out of the traffic", async ({ box }) => {
  const steps = `read ${box.write("notes.txt", "private")}`;
  const messages = jsonLines(await succeeded(box.exec(steps, [...JSON_STRICT, "--suppress-reads"])));
  expect(messages.flatMap(({ result }) => result?.content ?? [])).toEqual(["[read output suppressed]"]);
});
