import { expect } from "vitest";
import { existing, policy } from "../permissions/support.ts";
import { test } from "../support/farm.ts";
import { delegating } from "./support.ts";

test("a child on another host keeps its parent's limits, and is cancelled with it", async ({ farm }) => {
  const { hub } = farm;
  await farm.worker("w1", { agents: ["demo"], maxPermissions: "approve-all" });
  const { demo, say, child, json, untilWorking } = delegating(hub);
  const remote = (prompt) => child(prompt, "--approve-all --on ci exec");
  await say("sessions", "new");
  await say("--approve-all", ...policy({ deny: "edit", path: "no.txt" }), remote("write yes.txt x ; write no.txt x"));
  expect(existing(hub, "yes.txt", "no.txt")).toEqual(["yes.txt"]);

  await json("--approve-all", "demo", "--no-wait", remote("sleep 600000"));
  const [parent, own] = await untilWorking(2);
  expect(own).toMatchObject({ parent: parent.id, host: "w1" });
  await say("cancel");
  await untilWorking(0);

  const refused = await demo("--on", "w1", "--delegate", "codex", "exec", "echo hello");
  expect([refused.code, refused.stderr]).toEqual([expect.toBeOneOf([1, 5]), expect.stringContaining("codex")]);
});
