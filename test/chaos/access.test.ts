import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { connect } from "@nats-io/transport-node";
import { expect } from "vitest";
import { succeeded, test } from "../support/sandbox.ts";

const busRecord = (box) => JSON.parse(readFileSync(join(box.state, "run", "bus.json"), "utf8"));

test("a client without the secret cannot use the bus", async ({ box }) => {
  await box.newSession();
  const { port, token } = busRecord(box);
  const server = { servers: `127.0.0.1:${port}`, reconnect: false };
  await expect(connect(server)).rejects.toThrow(/authorization/i);
  await expect(connect({ ...server, token: "wrong" })).rejects.toThrow(/authorization/i);
  const insider = await connect({ ...server, token });
  expect(insider.info).toMatchObject({ host: "127.0.0.1", jetstream: true });
  await insider.close();
});

test("the secret is on no command line, and in no environment, status or log", async ({ box }) => {
  await box.newSession();
  const { token } = busRecord(box);
  const visible = [
    ...box.processes().flatMap(({ pid, command }) => [command, readFileSync(`/proc/${pid}/environ`, "utf8")]),
    JSON.stringify(await box.supervisor()),
    await succeeded(box.acpbus(["supervisor", "logs"])),
  ];
  expect(visible.filter((text) => text.includes(token))).toEqual([]);
});

test("state folders are 0700 and files 0600, even under umask 0", async ({ box }) => {
  box.hasOwnCodeCache = true;
  box.command = ["sh", "-c", 'umask 0; exec "$@"', "sh", ...box.command];
  await succeeded(box.acpbus(["demo", "sessions", "new"]));
  await succeeded(box.acpbus(["demo", "remember this"]));
  await succeeded(box.acpbus(["config", "init"]));
  const modes = [".", ...readdirSync(box.state, { recursive: true })].flatMap((name) => {
    const stats = statSync(join(box.state, name), { throwIfNoEntry: false });
    return stats?.isDirectory() || stats?.isFile() ? [{ name, isFile: stats.isFile(), mode: stats.mode & 0o777 }] : [];
  });
  expect(modes.map(({ name }) => name)).toEqual(expect.arrayContaining(["run/bus.json", "store", "config.json"]));
  expect(modes.filter(({ isFile, mode }) => mode !== (isFile ? 0o600 : 0o700))).toEqual([]);
});
