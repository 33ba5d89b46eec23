import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { combinePolicies, PERMISSION_MODES } from "../../../model/permissions.ts";
import { isRestricted, loosens } from "../../../model/rules/binding.ts";
import { Tree } from "./tree.ts";

const tree = new Tree({ folders: ["src"], files: [".env"], links: { "src/link": "../.env" } });
const place = tree.place();
afterAll(() => tree.remove());

const VERDICTS = ["deny", "ask", "allow"];
const pick = fc.constantFrom;
const ruleThat = (...verdicts) =>
  fc
    .tuple(
      pick(...verdicts),
      fc.oneof(
        fc.record({ kind: pick("*", "read", "edit", "execute", "fetch") }),
        fc.record({ kind: pick("*", "read", "edit", "delete"), path: pick("**", "src/**", "**/.env", "src", "*.md") }),
        fc.record({ kind: pick("execute"), command: pick("*", "git *", "git push*", "rm *", "cat *") }),
      ),
    )
    .map(([verdict, { kind, ...scope }]) => ({ [verdict]: kind, ...scope }));
const names = fc.subarray(["read", "edit", "execute"], { maxLength: 1 });
const policies = fc.record(
  {
    rules: fc.array(ruleThat(...VERDICTS), { maxLength: 4 }),
    autoDeny: names,
    autoApprove: names,
    escalate: names,
    defaultAction: pick("approve", "deny", "escalate"),
  },
  { requiredKeys: ["rules"] },
);
const modes = pick(...PERMISSION_MODES);

const ACTIONS = [
  ...["read", "search", "edit", "delete"].flatMap((kind) =>
    [[], ["src/a"], ["src/link"], ["a.md", "../b"]].map((paths) => ({ kind, paths })),
  ),
  ...["git status", "git push > src/a", "cat .env | rm src", "git $X", "$X", "", undefined].map((command) => ({
    kind: "execute",
    command,
  })),
  { kind: "fetch" },
];

function looseness(policy, mode) {
  const { decide } = tree.engine(policy, mode, place);
  return ACTIONS.map((action) => VERDICTS.indexOf(decide(action).verdict));
}

const loosened = (before, after) => ACTIONS.filter((_, index) => after[index] > before[index]);

test("deny beats ask beats allow, then come acpx's keys, then the mode", () => {
  const rules = VERDICTS.map((verdict) => ({ [verdict]: "fetch" }));
  const decide = (policy) => tree.engine(policy, "approve-all").decide({ kind: "fetch" });
  expect([0, 1, 2, 3].map((from) => decide({ rules: rules.slice(from), autoDeny: ["fetch"] }))).toMatchObject([
    ...VERDICTS.map((verdict) => ({ verdict, by: { source: "rule" } })),
    { verdict: "deny", by: { source: "policy" } },
  ]);
  expect(decide({})).toMatchObject({ verdict: "allow", by: { source: "mode" } });
});

test("the order of the rules changes no verdict", () => {
  const shuffled = policies.chain((policy) =>
    fc.tuple(fc.constant(policy), fc.shuffledSubarray(policy.rules, { minLength: policy.rules.length })),
  );
  fc.assert(
    fc.property(shuffled, modes, ([policy, rules], mode) => {
      expect(looseness({ ...policy, rules }, mode)).toEqual(looseness(policy, mode));
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("adding a deny rule never loosens a verdict", () => {
  fc.assert(
    fc.property(policies, ruleThat("deny"), modes, (policy, rule, mode) => {
      const tightened = combinePolicies(policy, { rules: [rule] });
      expect(loosened(looseness(policy, mode), looseness(tightened, mode))).toEqual([]);
    }),
    { seed: 2, numRuns: 150 },
  );
});

test("a policy that needs no trust never loosens a verdict", () => {
  const cautious = fc.record(
    {
      rules: fc.array(ruleThat("deny", "ask"), { maxLength: 2 }),
      autoDeny: names,
      escalate: names,
      defaultAction: pick("deny", "escalate"),
    },
    { requiredKeys: [] },
  );
  fc.assert(
    fc.property(policies, fc.oneof(cautious, policies), modes, (policy, added, mode) => {
      fc.pre(!loosens(added, { mode, policy }));
      expect(loosened(looseness(policy, mode), looseness(combinePolicies(policy, added), mode))).toEqual([]);
    }),
    { seed: 3, numRuns: 200 },
  );
});

test("a turn in which anything would be refused or asked about counts as restricted", () => {
  fc.assert(
    fc.property(policies, modes, (policy, mode) => {
      const allowsAll = looseness(policy, mode).every((level) => VERDICTS[level] === "allow");
      expect(allowsAll || isRestricted({ mode, policy })).toBe(true);
    }),
    { seed: 4, numRuns: 150 },
  );
});
