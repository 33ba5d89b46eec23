// One sandbox, supervisor and library client for a whole file. Each test has a directory of its own, and so its own sessions.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test as baseTest, inject, vi } from "vitest";
import { Sandbox, shellWords, succeeded } from "../support/sandbox.ts";

const { connect } = await import(join(inject("dist"), "index.js"));

export const agentFile = (name) => [process.execPath, join(import.meta.dirname, name)];
export const byCommand = (argv) => ["--agent", shellWords(argv)];
export const resultOf = async (session, ...prompt) => (await session.prompt(...prompt)).result;
export const reply = async (...given) => (await resultOf(...given)).text;

let directories = 0;

export const test = baseTest.extend({
  box: [
    // oxlint-disable-next-line no-empty-pattern
    async ({}, use) => {
      const box = new Sandbox();
      // With one environment for both, the CLI and the library share an agent's process too.
      for (const name of Object.keys(process.env)) if (!name.startsWith("VITEST")) vi.stubEnv(name, undefined);
      for (const [name, value] of Object.entries(box.env)) vi.stubEnv(name, value);
      await use(box);
      vi.unstubAllEnvs();
      await box.dispose();
    },
    { scope: "file" },
  ],
  client: [
    async ({ box }, use) => {
      const client = await connect({ home: box.state });
      await use(client);
      await client.close();
    },
    { scope: "file" },
  ],
  cwd: async ({ box }, use) => {
    const cwd = box.path(`test-${++directories}`);
    mkdirSync(join(cwd, ".git"), { recursive: true });
    await use(cwd);
  },
  /** Runs acpbus in the test's directory. `cli.json` and `cli.quiet` give the output of a command that must succeed. */
  cli: async ({ box, cwd }, use) => {
    const cli = (...args) => box.acpbus(args.flat(), { cwd });
    cli.json = async (...args) => JSON.parse(await succeeded(cli("--format", "json", ...args)));
    cli.quiet = async (...args) => (await succeeded(cli("--format", "quiet", ...args))).replace(/\n$/, "");
    cli.onTerminal = (...args) =>
      box.spawn(["script", "-qec", `exec ${shellWords([...box.command, ...args.flat()])}`, "/dev/null"], {
        cwd,
        input: null,
        env: { NO_COLOR: "1" },
      });
    await use(cli);
  },
  /** A session in the test's directory, by default with the demo agent. */
  open: async ({ box, client, cwd }, use) => {
    await use((options) => client.ensureSession({ agent: "demo", cwd, env: box.env, ...options }));
  },
});
