import fc from "fast-check";
import { expect, test } from "vitest";
import { AgentEdits } from "../../model/agent-edits.ts";
import { FileGlobs } from "../../model/file-globs.ts";
import { changesBlock, MAX_BUSY_RERUNS, MAX_ECHOES, Reruns } from "../../model/reruns.ts";

test.each([
  [["src/**/*.ts"], ["src/a.ts", "src/.x/y/a.ts", "src/a\nb.ts"], ["a.ts", "lib/a.ts"], ["lib"]],
  [["*.ts"], ["a.ts"], ["src/a.ts"], ["src"]],
  [["./src/", "/p/lib"], ["src/x/a", "lib/a"], ["srcs/a"], ["srcs"]],
  [["**", "!**/*.snap", "!vendor"], ["a/b"], ["a/b.snap", "vendor/a"], ["vendor"]],
  [["app/(shop)/*.{ts,tsx}"], ["app/(shop)/a.tsx"], ["app/shop/a.ts"], ["app/shop", "app/(shop)/deep"]],
])("the globs %j", (patterns, wanted, unwanted, unentered) => {
  const globs = new FileGlobs(patterns, "/p");
  expect([...wanted, ...unwanted].filter(globs.matches)).toEqual(wanted);
  expect(unentered.filter((folder) => globs.leadsInto(folder))).toEqual([]);
});

test("no folder that holds a matching file is left unentered", () => {
  const pathOf = (...parts) => fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(pathOf("a", "b", "*", "**", "{a,b/a}", "[ab]", "?"), pathOf("a", "b"), (glob, path) => {
      const globs = new FileGlobs([glob.join("/")], "/p");
      fc.pre(globs.matches(path.join("/")));
      for (let depth = 1; depth < path.length; depth++)
        expect(globs.leadsInto(path.slice(0, depth).join("/"))).toBe(true);
    }),
    { seed: 8, numRuns: 200 },
  );
});

test.each([[[]], [["!a"]], [[" "]], [["../x/*"]], [["/etc/*"]]])("the globs %j are refused", (patterns) => {
  expect(() => new FileGlobs(patterns, "/p")).toThrow(/watch|empty|leads out/);
});

const wire = (from, message) => ({ type: "wire", from, lines: [JSON.stringify(message)] });
const update = (fields) => wire("agent", { method: "session/update", params: { update: fields } });
const tool = (fields) => update({ sessionUpdate: "tool_call", toolCallId: "t", title: "t", ...fields });
const done = update({ sessionUpdate: "tool_call_update", toolCallId: "t", status: "completed" });
const call = (id, method, params) => wire("agent", { id, method, params });
const reply = (id, result = {}) => wire("client", { id, result });
const nothing = { type: "turn.prompted" };

// The events are a second apart. The file /p/d/a is asked about before, between and after them.
test.each([
  ["a client write", [call(1, "fs/write_text_file", { path: "/p/d/a" }), reply(1)], "- edit -"],
  ["a write of another file", [call(1, "fs/write_text_file", { path: "/p/d/ab" }), reply(1)], "- - -"],
  ["a read", [tool({ kind: "read", locations: [{ path: "/p/d/a" }] }), done], "- - -"],
  ["a deleted folder", [tool({ kind: "delete", locations: [{ path: "d" }] }), done], "- edit -"],
  [
    "a diff told afterwards",
    [nothing, tool({ kind: "edit", status: "completed", content: [{ type: "diff", path: "d/a" }] })],
    "- edit -",
  ],
  [
    "a subagent's command",
    [
      update({
        sessionUpdate: "subagent_activity",
        sessionId: "s",
        update: { sessionUpdate: "tool_call", kind: "execute" },
      }),
      { type: "agent.exited" },
    ],
    "- command -",
  ],
  [
    "a terminal",
    [
      call(1, "terminal/create", {}),
      reply(1, { terminalId: "x" }),
      call(2, "terminal/wait_for_exit", { terminalId: "x" }),
      reply(2),
    ],
    "- command command command -",
  ],
  [
    "a command that waits for approval",
    [
      tool({ kind: "execute" }),
      { type: "permission.asked", question: { id: "q" } },
      { type: "permission.decided", id: "q" },
      done,
    ],
    "- command - command -",
  ],
  [
    "a command that is left open",
    [
      { type: "turn.started", requestId: "r" },
      tool({ kind: "execute" }),
      { type: "turn.ended", requestId: "queued" },
      { type: "turn.ended", requestId: "r" },
    ],
    "- - command command -",
  ],
])("what the log explains: %s", (_, events, expected) => {
  const edits = new AgentEdits((path) => (path.startsWith("/") ? path : `/p/${path}`));
  events.forEach((event, index) => edits.add({ at: 1000 * (index + 1), events: [event] }));
  const causes = Array.from(
    { length: events.length + 1 },
    (_, index) => edits.explain("/p/d/a", 1000 * index + 500) ?? "-",
  );
  expect(causes.join(" ")).toBe(expected);
});

const changed = (path, ...times) => ({ path, kind: "changed", times });
const unexplained = () => undefined;
const QUIET = { edited: false, ranCommands: false };

test("a person's edit of a file that the agent edited too is a change, and one during a command is told once", () => {
  const reruns = new Reruns();
  const explain = (_, at) => ({ 1: "edit", 2: "command" })[at];
  expect(reruns.judge([changed("own", 1), changed("built", 2)], explain, 9)).toEqual({
    changes: [],
    passedOver: [{ why: "command", paths: ["built"] }],
  });
  expect(reruns.judge([changed("own", 1, 3), changed("built", 2)], explain, 9)).toEqual({
    changes: [changed("own", 3)],
    passedOver: [],
  });
});

test("a file that changes with every run stops causing any, is listed in the next, and counts again after a pause", () => {
  const reruns = new Reruns();
  const afterRun = (time, ...changes) => (reruns.ran(time, QUIET), reruns.judge(changes, unexplained, time));
  for (let run = 1; run <= MAX_ECHOES; run++) expect(afterRun(run, changed("log", run)).changes).toHaveLength(1);
  expect(afterRun(10, changed("log", 10))).toEqual({ changes: [], passedOver: [{ why: "echo", paths: ["log"] }] });
  expect(reruns.judge([changed("a", 9000)], unexplained, 9000).changes.map(({ path }) => path)).toEqual(["a", "log"]);
  expect(afterRun(20_000, changed("log", 19_000)).changes).toEqual([]);
  expect(reruns.judge([changed("log", 30_000)], unexplained, 30_000).changes).toEqual([changed("log", 30_000)]);
});

test("an agent whose every run changes some file, however late, comes to rest", () => {
  const effects = fc.array(
    fc.record({ path: fc.string({ maxLength: 1 }), delay: fc.integer({ min: -500, max: 60_000 }) }),
    { minLength: 1 },
  );
  fc.assert(
    fc.property(effects, fc.boolean(), (cycle, reportsCommands) => {
      const reruns = new Reruns();
      let runs = 0;
      for (let isDue = true; isDue && runs < 100; runs++) {
        const [{ path, delay }, endedAt] = [cycle[runs % cycle.length], runs * 100_000];
        const at = endedAt + (reportsCommands ? delay : Math.min(delay, 0));
        reruns.ran(endedAt, { edited: false, ranCommands: reportsCommands });
        isDue = reruns.judge([changed(path, at)], unexplained, at).changes.length > 0;
      }
      expect(runs).toBeLessThanOrEqual(1 + (reportsCommands ? MAX_BUSY_RERUNS : MAX_ECHOES));
    }),
    { seed: 8 },
  );
});

test("the list of changes is bounded, and no name can break out of its line", () => {
  const lines = changesBlock(Array.from({ length: 150 }, () => changed('a"\n\u2028\u202e\u{e0041}', 1)))
    .text.trim()
    .split("\n");
  expect(lines).toHaveLength(102);
  expect([lines[1], lines[101]]).toEqual([String.raw`changed "a\"\n\u2028\u202e\udb40\udc41"`, "and 50 more"]);
});
