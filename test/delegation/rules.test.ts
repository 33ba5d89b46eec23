import fc from "fast-check";
import { expect, test } from "vitest";
import { Slots } from "../../actors/supervisor/slots.ts";
import { familyOf, outline } from "../../model/family.ts";
import { Meter } from "../../model/meter.ts";
import { PERMISSION_MODES } from "../../model/permissions.ts";
import { Engine } from "../../model/rules/engine.ts";
import { homeAt } from "../../transport/system/home.ts";
import { placeAt } from "../../transport/system/place.ts";

const at = (directory) => placeAt(directory, homeAt("/nowhere/state"), "/nowhere/home");
const kind = fc.constantFrom("read", "edit", "delete");
const rule = fc
  .tuple(fc.constantFrom("allow", "ask", "deny"), kind, fc.constantFrom("a/**", "*.txt", "**/b.txt"))
  .map(([verdict, kind, path]) => ({ [verdict]: kind, path }));
const limits = fc.record({
  mode: fc.constantFrom(...PERMISSION_MODES),
  policy: fc.record({ rules: fc.array(rule, { maxLength: 3 }) }),
});

test("a child's verdict is the strictest of its own and its parent's, each in its own directory", () => {
  const directory = fc.constantFrom("/nowhere/p", "/nowhere/p/a", "/nowhere/q");
  const path = fc.constantFrom("b.txt", "a/b.txt", "../b.txt", "/nowhere/p/a/c");
  fc.assert(
    fc.property(limits, limits, directory, kind, path, (above, own, cwd, kind, path) => {
      const action = { kind, title: kind, paths: [path] };
      const alone = [
        new Engine(own, at(cwd)).decide(action),
        new Engine(above, at("/nowhere/p")).decide({ ...action, cwd }),
      ];
      const inherited = [{ ...above, directories: ["/nowhere/p"] }];
      expect(new Engine({ ...own, inherited }, at(cwd)).decide(action).verdict).toBe(
        ["deny", "ask", "allow"].find((verdict) => alone.some((decision) => decision.verdict === verdict)),
      );
    }),
    { seed: 8, numRuns: 300 },
  );
});

test("a child may spend the least that is left of the budgets above it", () => {
  const spent = (totalTokens) => ({ turns: 1, tokens: { totalTokens } });
  const meter = new Meter([
    { budget: { maxTokens: 100 }, earlier: spent(30) },
    { budget: { maxTokens: 90, maxCost: 2 }, earlier: spent(0) },
  ]);
  meter.charge(spent(20));
  expect(meter.remaining()).toEqual({ maxTokens: 50, maxCost: 2 });
  meter.charge(spent(50));
  expect(() => meter.remaining()).toThrow("budget is spent");
  expect(meter.overrun(undefined, { totalTokens: 1 })?.code).toBe("BUDGET_EXCEEDED");
});

test("a waiting parent's room goes to children alone, one for each parent", () => {
  const [slots, granted] = [new Slots(1), []];
  const ask = (key, isDelegated = false) => slots.request(key, () => granted.push(key), { isDelegated });
  for (const key of ["parent", "other", "named"]) ask(key);
  slots.lend("parent");
  expect(granted).toEqual(["parent"]);
  for (const key of ["child", "sibling"]) ask(key, true);
  expect(granted).toEqual(["parent", "child"]);
  slots.release("child");
  slots.lend("sibling", "named");
  expect(granted).toEqual(["parent", "child", "sibling", "named"]);
});

test("every session stands once in the tree, below its parent unless they form a ring", () => {
  fc.assert(
    fc.property(fc.array(fc.option(fc.nat(9), { nil: undefined }), { maxLength: 8 }), (parents) => {
      const items = parents.map((parent, id) => ({ id: String(id), parent: parent?.toString() }));
      const lines = outline(
        familyOf(
          items,
          ({ id }) => id,
          ({ parent }) => parent,
        ),
      );
      expect(lines.map(({ item }) => item.id).sort()).toEqual(items.map(({ id }) => id));
      for (const [index, { item, depth }] of lines.entries())
        if (depth > 0)
          expect(lines.slice(0, index).findLast((line) => line.depth === depth - 1).item.id).toBe(item.parent);
    }),
    { seed: 8 },
  );
});
