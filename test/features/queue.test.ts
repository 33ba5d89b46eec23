import { expect } from "vitest";
import { lines, succeeded, test } from "../support/sandbox.ts";

test("queue lists the waiting prompts in order, and one that is dropped never runs", async ({ box }) => {
  await box.newSession();
  expect(await succeeded(box.run(["queue"]))).toBe("No prompts are waiting\n");
  const running = await box.occupy();
  const ids = [];
  for (const name of ["a", "b", "c"]) ids.push(await box.enqueue(box.mark(name)));
  expect(await box.json(["queue", "list"])).toMatchObject(
    ["a", "b", "c"].map((name, index) => ({ requestId: ids[index], text: box.mark(name) })),
  );

  const { code, stdout } = await box.acpbus(["--format", "json", "queue", "drop", ids[1], running]);
  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({ dropped: [ids[1]], notWaiting: [running] });
  expect(lines(await succeeded(box.run(["--format", "quiet", "queue"])))).toEqual([ids[0], ids[2]]);
  box.open();
  await succeeded(box.wait(ids[2]));
  expect(box.ledger()).toEqual(["busy", "a", "c"]);
});

test("drop --all releases every waiting caller, and leaves the running turn alone", async ({ box }) => {
  await box.newSession();
  const running = await box.occupy();
  await box.enqueue(box.mark("a"));
  const caller = box.run(["prompt", box.mark("b")]);
  await expect.poll(() => box.json(["queue"])).toHaveLength(2);
  expect((await box.run(["queue", "drop"])).code).toBe(2);
  expect(await succeeded(box.run(["queue", "drop", "--all"]))).toBe("dropped 2\n");
  expect(await succeeded(caller)).toContain("[done] cancelled");
  box.open();
  expect(await succeeded(box.wait(running))).toBe("done\n");
  await box.say("hi");
  expect(box.ledger()).toEqual(["busy"]);
});
