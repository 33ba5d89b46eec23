import { expect } from "vitest";
import { jsonLines, succeeded, test } from "../support/sandbox.ts";
import { parsed, usePuppet } from "./support.ts";

const fromFile = (box, content) => box.run(["--format", "quiet", "exec", "-f", box.write("prompt.txt", content)]);

test("every kind of content block that the agent takes arrives as it was written", async ({ box }) => {
  const blocks = [
    { type: "text", text: "params prompt", annotations: { priority: 1 } },
    { type: "image", mimeType: "image/png", data: "AAAA" },
    { type: "resource_link", uri: "file:///a.txt", name: "a" },
    { type: "resource", resource: { uri: "file:///b.txt", text: "beta" } },
    { type: "resource", resource: { uri: "file:///c.bin", blob: "AAAA" } },
  ];
  const saved = `\uFEFF${JSON.stringify(blocks, null, 2).replaceAll("\n", "\r\n")}\r\n`;
  expect(await parsed(fromFile(box, saved))).toEqual(blocks);
});

test.for(["[WIP] fix the tests", "[1, 2, 3]", '[{"type": "text"'])("%s is sent as text", async (text, { box }) => {
  expect(await succeeded(fromFile(box, text))).toBe(`${text}\n`);
});

test("a byte order mark and Windows line ends are dropped, but mixed line ends are content", async ({ box }) => {
  expect(await succeeded(fromFile(box, "\uFEFFecho café\r\nau lait\r\n"))).toBe("café\nau lait\n");
  expect(await succeeded(fromFile(box, "echo a\r\nb\nc"))).toBe("a\r\nb\nc\n");
});

test.for([
  { encoding: "Latin-1", bytes: Buffer.from("echo café", "latin1") },
  { encoding: "UTF-16", bytes: Buffer.from("\uFEFFecho hi", "utf16le") },
  { encoding: "UTF-16 without a mark", bytes: Buffer.from("echo hi", "utf16le") },
])("a prompt file in $encoding is refused, naming the cause", async ({ bytes }, { box }) => {
  expect(await fromFile(box, bytes)).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(/prompt\.txt: not UTF-8/),
  });
});

test("retries stop at their limit, and only an internal error is tried again", async ({ box }) => {
  const attempts = async (steps) => {
    const { code, stdout } = await box.exec(steps, ["--prompt-retries", "1", "--format", "json"]);
    return [code, jsonLines(stdout).filter(({ method }) => method === "session/prompt").length];
  };
  expect(await attempts("flaky 2 ; echo at last")).toEqual([1, 2]);
  expect(await attempts("fail -32602")).toEqual([1, 1]);
});

test.for(["text", "json"])(
  "--suppress-reads hides a read tool's output in %s, and no other's",
  async (format, { box }) => {
    usePuppet(box);
    const call = (kind, text) => [
      { sessionUpdate: "tool_call", toolCallId: kind, title: "a tool", kind, status: "pending" },
      {
        sessionUpdate: "tool_call_update",
        toolCallId: kind,
        status: "completed",
        rawOutput: { text },
        content: [{ type: "content", content: { type: "text", text } }],
      },
    ];
    const prompt = JSON.stringify({ updates: [...call("read", "private"), ...call("execute", "public")] });
    const stdout = await succeeded(box.exec(prompt, ["--suppress-reads", "--format", format]));
    const shown = stdout.replace(/.*"session\/prompt".*/, "");
    expect(shown).toContain("[read output suppressed]");
    expect(shown).toContain("public");
    expect(shown).not.toContain("private");
  },
);
