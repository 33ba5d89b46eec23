import { expect } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";

test("a working set-up passes every check, and acpx's sessions are pointed out", async ({ box }) => {
  box.write(`${box.home}/.acpx/sessions/.keep`);
  const report = await succeeded(box.acpbus(["doctor"]));
  for (const check of ["node", "config", "bus", "store", "turn", "agent"])
    expect(report).toMatch(new RegExp(`^(ok|warn) +${check} `, "m"));
  expect(report).toContain("acpbus sessions import --from-acpx");
});

test.for([
  { check: "config", says: /"tll".*"ttl"/, spoil: (box) => box.writeConfig({ tll: 1 }) },
  { check: "agent", says: /Install the Kiro CLI/, spoil: (box) => box.writeConfig({ defaultAgent: "kiro" }) },
  { check: "bus", says: /no-server/, spoil: (box) => (box.env.ACPBUS_NATS_SERVER = box.path("no-server")) },
])(
  "a broken $check exits 1 with the cause, and the other checks still run",
  async ({ check, says, spoil }, { box }) => {
    spoil(box);
    const { code, stdout } = await box.acpbus(["--format", "json", "doctor"]);
    const found = Object.fromEntries(JSON.parse(stdout).checks.map((finding) => [finding.name, finding]));
    expect([code, found[check].status, found.turn.status]).toEqual([1, "fail", "ok"]);
    expect(`${found[check].detail} ${found[check].fix}`).toMatch(says);
  },
);
