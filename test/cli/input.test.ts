import { expect } from "vitest";
import { jsonError, jsonLines, succeeded, test } from "../support/sandbox.ts";

const text = (content) => ({ type: "text", text: content });

async function sent(box, args, options = {}) {
  const traffic = jsonLines(await succeeded(box.run(["--format", "json", ...args], options)));
  return traffic.find(({ method }) => method === "session/prompt").params.prompt;
}

test("words are joined into one block, and stdin is then not waited for", async ({ box }) => {
  expect(await sent(box, ["exec", "two", "words"], { input: null })).toEqual([text("two words")]);
});

test("words after -- are not flags", async ({ box }) => {
  expect(await sent(box, ["exec", "--", "--help", "-f"])).toEqual([text("--help -f")]);
});

test("prompt is the default verb, and reads words, piped stdin or a file", async ({ box }) => {
  await box.newSession();
  box.write("task.md", "from a file\n");
  expect(await sent(box, ["several", "words"])).toEqual([text("several words")]);
  expect(await sent(box, [], { input: "\n 从 stdin\nline two\n" })).toEqual([text("从 stdin\nline two")]);
  expect(await sent(box, ["-f", "task.md"])).toEqual([text("from a file")]);
});

test("-f is relative to --cwd, and words follow it as a second block", async ({ box }) => {
  box.write("sub/task.md", "the task");
  expect(await sent(box, ["--cwd", "sub", "exec", "-f", "task.md", "more"])).toEqual([text("the task"), text("more")]);
  expect(await sent(box, ["exec", "-f", "-", "more"], { input: "piped" })).toEqual([text("piped"), text("more")]);
});

test("a JSON array is sent as content blocks", async ({ box }) => {
  const blocks = [text("look"), { type: "image", mimeType: "image/png", data: "aGk=" }];
  expect(await sent(box, ["exec"], { input: JSON.stringify(blocks) })).toEqual(blocks);
});

test("a blank prompt, a bad block and a block that the agent does not take all exit 2", async ({ box }) => {
  const send = (input) => box.run(["--format", "json", "exec"], { input });
  expect((await send(" \n")).code).toBe(2);
  expect((await send('[{"type":"image"}]')).code).toBe(2);
  const audio = await send('[{"type":"audio","mimeType":"audio/wav","data":"aGk="}]');
  expect([audio.code, jsonError(audio).data.detailCode]).toEqual([2, "UNSUPPORTED_PROMPT_CONTENT"]);
});
