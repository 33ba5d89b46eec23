import { expect } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";
import { existing } from "./support.ts";

const ALLOW = { permissionPolicy: { rules: [{ allow: "edit" }] } };
const DENY = { permissionPolicy: { rules: [{ deny: "edit", path: "**/.env" }] } };
const untrusted = { code: 1, stdout: "", stderr: expect.stringContaining("acpbus config trust") };
const configure = (box, config, file = ".acpbusrc.json") => box.write(file, JSON.stringify(config));

test.for([
  [ALLOW, []],
  [{ permissionPolicy: { autoApprove: ["edit"] } }, [], ".acpxrc.json"],
  [{ defaultPermissions: "approve-all" }, []],
  [{ permissionPolicy: { defaultAction: "approve" } }, ["--deny-all"]],
  [{ permissionPolicy: { rules: [{ ask: "edit" }] } }, ["--deny-all"]],
])("the project config %j with %j stops the turn before it starts", async ([config, flags, file], { box }) => {
  configure(box, config, file);
  expect(await box.exec(box.mark("ran"), flags)).toMatchObject(untrusted);
  expect(box.ledger()).toEqual([]);
});

test("trust holds for one content in one folder, and --trust-project for one command", async ({ box }) => {
  const allowed = { code: 0, stdout: "allow_once\n" };
  configure(box, ALLOW);
  configure(box, ALLOW, "other/.acpbusrc.json");
  expect(await box.exec("ask edit", ["--trust-project"])).toMatchObject(allowed);
  expect(await box.exec("ask edit")).toMatchObject(untrusted);
  await succeeded(box.acpbus(["config", "trust"]));
  expect(await box.exec("ask edit")).toMatchObject(allowed);
  expect(await box.exec("ask edit", [], { cwd: "other" })).toMatchObject(untrusted);
  configure(box, { ...ALLOW, ttl: 1 });
  expect(await box.exec("ask edit")).toMatchObject(untrusted);
});

test("a project may tighten without trust", async ({ box }) => {
  configure(box, { permissionPolicy: { rules: [{ deny: "edit" }, { ask: "fetch" }] } });
  expect((await box.exec("ask edit ; ask fetch ; ask execute", ["--approve-all"])).stdout).toBe(
    "reject_oncereject_onceallow_once\n",
  );
});

test("even a trusted project cannot remove the user's deny rule", async ({ box }) => {
  box.writeConfig(DENY);
  configure(box, ALLOW);
  expect((await box.exec("ask edit .env ; ask edit a", ["--trust-project"])).stdout).toBe("reject_onceallow_once\n");
});

test("the project's deny rules hold for a prompt that reaches its session from a subfolder", async ({ box }) => {
  configure(box, DENY);
  box.write("src/main.ts");
  await box.newSession();
  const { code } = await box.prompt(`write ${box.path(".env")} text`, ["--approve-all"], { cwd: "src" });
  expect(existing(box, ".env")).toEqual([]);
  expect(code).not.toBe(0);
});
