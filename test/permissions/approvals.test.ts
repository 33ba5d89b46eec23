import { expect } from "vitest";
import { jsonLines, succeeded, test } from "../support/sandbox.ts";
import { approvals, askAbout, existing, nextApproval, policy, tryWrite, WAIT } from "./support.ts";

const answer = (box, verb, id) => box.acpbus(["approvals", verb, id]);
const decisions = (box) => box.json(["approvals", "log"]);
const notWaiting = { code: 1, stderr: expect.stringContaining("No request with the id") };

test("with nothing stored, no request waits and none can be answered", async ({ box }) => {
  expect(await approvals(box)).toEqual([]);
  expect(await answer(box, "allow", "nonsense")).toMatchObject(notWaiting);
});

test("a detached turn waits for each answer, and the log says who or what decided", async ({ box }) => {
  const [session, rule] = [await box.newSession(), { deny: "edit", path: ".env" }];
  const command = "touch made # \x1b[2J";
  const steps = `ask read ; ask edit .env ; shell ${command} ; ask edit notes`;
  const requestId = await box.enqueue(steps, [...WAIT, ...policy(rule)]);

  const first = await nextApproval(box);
  expect(first).toMatchObject({ kind: "execute", command, session, requestId });
  expect(await succeeded(box.acpbus(["approvals", "list"]))).toContain("command: touch made # ␛[2J");
  expect(existing(box, "made")).toEqual([]);
  await succeeded(box.acpbus(["approvals", "allow", first.id], { cwd: box.home, env: { USER: "ada" } }));

  const second = await nextApproval(box);
  expect(second).toMatchObject({ kind: "edit", paths: ["notes"] });
  await succeeded(answer(box, "deny", second.id));

  expect(await box.wait(requestId)).toMatchObject({ code: 0, stdout: "allow_oncereject_onceexit=0reject_once\n" });
  expect(existing(box, "made")).toEqual(["made"]);
  expect(await decisions(box)).toMatchObject([
    { answer: "allow_once", by: { source: "mode" } },
    { answer: "reject_once", by: { source: "rule", rule } },
    { id: first.id, answer: "allow_once", by: { source: "person", detail: "ada (approvals)" } },
    { id: second.id, answer: "reject_once", by: { source: "person" } },
  ]);
});

test("of racing answers exactly one succeeds, and it is the one that the agent hears", async ({ box }) => {
  await box.newSession();
  const turn = box.prompt("ask edit", WAIT);
  const { id } = await nextApproval(box);
  const verbs = ["allow", "deny", "deny", "allow"];
  const codes = await Promise.all(verbs.map(async (verb) => (await answer(box, verb, id)).code));
  expect(codes.toSorted()).toEqual([0, 1, 1, 1]);
  expect(await turn).toMatchObject(
    verbs[codes.indexOf(0)] === "allow" ? { code: 0, stdout: "allow_once\n" } : { code: 5, stdout: "reject_once\n" },
  );
  expect(await decisions(box)).toHaveLength(1);
});

test("a request that nobody answers in time is refused", async ({ box }) => {
  await box.newSession();
  expect(await box.prompt("ask edit", [...WAIT, "--approval-timeout", "0.05"])).toMatchObject({
    code: 5,
    stdout: "reject_once\n",
  });
  const [{ id, by }] = await decisions(box);
  expect(by.source).toBe("timeout");
  expect(await answer(box, "allow", id)).toMatchObject(notWaiting);
});

test("a cancel withdraws the request", async ({ box }) => {
  await box.newSession();
  const turn = box.prompt("ask edit", WAIT);
  const { id } = await nextApproval(box);
  await succeeded(box.run(["cancel"]));
  expect((await turn).stdout).toBe("cancelled\n");
  expect(await approvals(box)).toEqual([]);
  expect(await answer(box, "allow", id)).toMatchObject(notWaiting);
  expect(await decisions(box)).toMatchObject([{ id, answer: "cancel", by: { source: "cancel" } }]);
});

test("an allowed request covers the one file call that carries it out", async ({ box }) => {
  const file = box.path("notes");
  await box.newSession();
  const turn = box.prompt([`ask edit ${file}`, tryWrite(file), tryWrite(file)].join(" ; "), WAIT);
  await succeeded(answer(box, "allow", (await nextApproval(box)).id));
  await succeeded(answer(box, "deny", (await nextApproval(box)).id));
  expect((await turn).stdout).toBe("allow_onceansweredrefused\n");
});

test("the decision is in the session's events before the response to the agent", async ({ box }) => {
  await box.newSession();
  const turn = box.prompt(askAbout({ kind: "edit" }), WAIT);
  await succeeded(answer(box, "allow", (await nextApproval(box)).id));
  await turn;
  const watch = box.run(["--format", "json", "sessions", "watch"]);
  await expect.poll(() => watch.output.stdout).toMatch(/turn_result.*\n/);
  const order = jsonLines(watch.output.stdout)
    .map(({ type, message }) => (message?.result?.outcome ? "response" : type))
    .filter((type) => /^(permission|response)/.test(type));
  expect(order).toEqual(["permission_asked", "permission_decided", "response"]);
});

test("a decision that the agent has heard survives kill -9, and a waiting request does not", async ({ box }) => {
  await box.newSession();
  const requestId = await box.enqueue("ask edit notes ; run touch made", WAIT);
  const first = await nextApproval(box);
  await succeeded(answer(box, "allow", first.id));
  const { id } = await nextApproval(box);
  box.kill("supervisor");
  expect(await answer(box, "allow", id)).toMatchObject({ code: 1 });
  expect(await box.wait(requestId)).toMatchObject({ code: 1, stderr: expect.stringContaining("interrupted") });
  expect(await approvals(box)).toEqual([]);
  expect(await decisions(box)).toMatchObject([{ id: first.id, answer: "allow_once" }]);
  expect(await box.say("echo next")).toBe("next");
  expect(existing(box, "made")).toEqual([]);
});

test("exec waits for an approval too, and leaves no session or agent", async ({ box }) => {
  const exec = box.exec("ask edit", WAIT);
  await succeeded(answer(box, "allow", (await nextApproval(box)).id));
  expect(await exec).toMatchObject({ code: 0, stdout: "allow_once\n" });
  expect(await box.json(["sessions", "list", "--local"])).toEqual([]);
  await expect.poll(() => box.pids("agent")).toEqual([]);
});

test("killing a waiting exec withdraws its request, and leaves no session or agent", async ({ box }) => {
  const exec = box.exec("run touch made", WAIT);
  const { id } = await nextApproval(box);
  exec.child.kill("SIGKILL");
  await expect.poll(() => approvals(box)).toEqual([]);
  expect(await answer(box, "allow", id)).toMatchObject(notWaiting);
  await expect.poll(() => box.pids("agent")).toEqual([]);
  expect(existing(box, "made")).toEqual([]);
  await expect.poll(() => box.json(["sessions", "list", "--local"])).toEqual([]);
});
