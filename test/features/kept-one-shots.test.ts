import { expect } from "vitest";
import { eraseOneShots } from "../../actors/supervisor/kept-one-shots.ts";
import { LocalConnection } from "../../client/local-connection.ts";
import { storedOn } from "../../client/sessions.ts";
import { test } from "../support/sandbox.ts";

test("a sweep deletes the kept one-shots that are old enough, and no session", async ({ box }) => {
  const id = await box.newSession();
  expect((await box.exec("echo kept", ["--delegate", "demo"])).stdout).toBe("kept\n");
  const connection = await LocalConnection.open({ home: box.state });
  const stored = () => storedOn(connection, () => true);
  await expect.poll(async () => (await stored()).find(({ spec }) => spec.kept).owner).toBeUndefined();
  await eraseOneShots(connection.bus, Date.now() - 60_000);
  expect(await stored()).toHaveLength(2);
  await eraseOneShots(connection.bus, Date.now() + 60_000);
  expect((await stored()).map(({ spec }) => spec.id)).toEqual([id]);
  await connection.close();
});
