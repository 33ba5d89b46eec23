import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createMachine } from "xstate";
import { drawMachine, drawPage, PAGE_PATH } from "../../scripts/draw-statecharts.ts";

test("the statecharts page is current", () => {
  expect(readFileSync(PAGE_PATH, "utf8"), "Run `npx jiti scripts/draw-statecharts.ts`").toBe(drawPage());
});

test("a drawing shows nesting, guards, delays and effects, and leaves out what changes no state", () => {
  const machine = createMachine({
    id: "door",
    initial: "shut",
    on: { burn: ".gone", knock: {} },
    states: {
      shut: { on: { push: [{ guard: "isLocked", target: "gone" }, { target: "open" }] } },
      open: {
        initial: "wide",
        states: { wide: { after: { pause: "#door.shut" }, invoke: { src: "spring", onDone: "#door.shut" } } },
      },
      gone: { type: "final" },
    },
  });
  expect(drawMachine(machine).split(/\n */)).toEqual([
    "stateDiagram-v2",
    'state "shut" as shut',
    'state "open" as open {',
    'state "wide" as open_wide',
    "[*] --> open_wide",
    "}",
    'state "gone" as gone',
    "gone --> [*]",
    'state "any state" as door_any',
    "[*] --> shut",
    "door_any --> gone: burn",
    "shut --> gone: push [isLocked]",
    "shut --> open: push [else]",
    "open_wide --> shut: done, after pause",
  ]);
});
