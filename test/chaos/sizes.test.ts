import { expect } from "vitest";
import { jsonError, test } from "../support/sandbox.ts";

const MB = 1_000_000;
const PAST_THE_LIMIT = 64 * 1024 * 1024 + 1;

/** A prompt of this many bytes, which the agent answers with its size. */
const sized = (bytes, steps = "size") => `${steps} ; think `.padEnd(bytes, "x");
const send = (box, input, flags = []) => box.run(["--format", "quiet", "prompt", ...flags], { input });

test("a prompt larger than a bus message passes, and one of 20 MB also when it is queued through a kill", async ({
  box,
}) => {
  await box.newSession();
  expect(await send(box, sized(2 * MB))).toMatchObject({ code: 0, stdout: `${2 * MB}\n` });
  await box.occupy();
  const { requestId } = await box.json(["prompt", "--no-wait"], { input: sized(20 * MB) });
  box.kill("supervisor", "server");
  expect(await box.wait(requestId)).toMatchObject({ code: 0, stdout: `${20 * MB}\n` });
});

test("a prompt past 64 MiB is refused without being read to its end, and the session still works", async ({ box }) => {
  await box.newSession();
  const endless = box.run(["--format", "json", "prompt"], { input: null });
  endless.child.stdin.write(sized(PAST_THE_LIMIT));
  const refused = await endless;
  expect(refused.code).toBe(2);
  expect(jsonError(refused)).toMatchObject({
    message: expect.stringContaining("64 MiB"),
    data: { detailCode: "PROMPT_TOO_LARGE" },
  });
  expect(await box.say("echo still here")).toBe("still here");
});

test("an update past 64 MiB fails its turn, and the session still works", async ({ box }) => {
  await box.newSession();
  expect(await box.prompt(`remember first ; big ${PAST_THE_LIMIT}`)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/ACP_MESSAGE_TOO_LARGE.*64 MiB/),
  });
  expect(await box.say("recall")).toBe("first");
});

test("a full store refuses new prompts, loses none, and takes more once its limit is raised", async ({ box }) => {
  box.env.ACPBUS_STORE_BYTES = `${2 * MB}`;
  await box.newSession();
  await box.occupy();
  const admitted = [];
  let result;
  do {
    const input = sized(MB / 2, `${box.mark(admitted.length)} ; size`);
    result = await box.run(["--format", "json", "prompt", "--no-wait"], { input });
  } while (result.code === 0 && admitted.push(JSON.parse(result.stdout).requestId) < 10);
  expect(admitted).toHaveLength(3);
  expect([result.code, jsonError(result).data.detailCode]).toEqual([1, "STORE_FULL"]);

  box.open();
  for (const id of admitted) expect(await box.wait(id)).toMatchObject({ code: 0, stdout: `${MB / 2}\n` });
  expect((await box.prompt(box.mark("refused"))).stderr).toContain("STORE_FULL");
  expect(box.ledger()).toEqual(["busy", "0", "1", "2"]);

  await box.stopSupervisor();
  box.env.ACPBUS_STORE_BYTES = `${100 * MB}`;
  expect(await box.say("echo room")).toBe("room");
});
