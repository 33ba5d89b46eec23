import fc from "fast-check";
import { expect, test } from "vitest";
import { hostFor } from "../../gateways/mcp/grant.ts";
import { pageOf } from "../../gateways/mcp/reply.ts";
import { callsDelegateServer } from "../../model/delegation.ts";

test("pages are bounded, hold whole characters and join up", () => {
  const pagesJoin = (whole, size) => {
    const pages = [pageOf(whole, 0, size)];
    while (pages.at(-1).nextOffset) pages.push(pageOf(whole, pages.at(-1).nextOffset, size));
    expect(pages.map(({ text }) => text).join("")).toBe(whole);
    for (const { text } of pages) expect(text.isWellFormed() && text.length <= size + 1).toBe(true);
  };
  fc.assert(fc.property(fc.string({ unit: "binary" }), fc.integer({ min: 1, max: 5 }), pagesJoin), { seed: 1 });
});

test("a server that was started on one host works on no other", () => {
  expect([hostFor({}, "b"), hostFor({ on: "a" }, undefined), hostFor({ on: "a" }, "a")]).toEqual(["b", "a", "a"]);
  expect(() => hostFor({ on: "a" }, "b")).toThrow("only on a");
});

const approval = { is_mcp_tool_approval: true };
const codexCall = (server, more = {}) => ({ rawInput: { server, ...more }, _meta: { is_mcp_tool_call: true } });

test.for([
  ["Claude's call", true, { name: "mcp__acpbus__prompt", title: "acpbus: prompt", kind: "other" }],
  ["Codex's call", true, { kind: "execute" }, approval, codexCall("acpbus")],
  ["one of Codex's calls at once", true, { rawInput: { serverName: "acpbus" } }, approval],
  ["a title", false, { title: "mcp__acpbus__prompt", kind: "other" }],
  ["a server whose name begins with ours", false, { name: "mcp__acpbus__other__prompt", kind: "other" }],
  ["another tool's input", false, { name: "Bash", rawInput: { server: "acpbus", serverName: "acpbus" } }],
  ["another server's call", false, {}, approval, codexCall("other", { serverName: "acpbus" })],
])("%s counts as delegating: %s", ([, expected, toolCall, _meta, announced]) => {
  expect(callsDelegateServer({ toolCall, _meta }, announced)).toBe(expected);
});
