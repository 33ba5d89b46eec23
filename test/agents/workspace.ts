// One user's machine for one test: a home set up for an adapter, a project, the scripted model and the CLI.
import { mkdir, mkdtemp, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished } from "vitest";
import { toolFor, toolModules } from "../support/tools.ts";
import type { Adapter } from "./adapters.ts";
import { startModel } from "./model/server.ts";
import { requireLoopbackOnly } from "./namespace.ts";
import { readTurn } from "./turn.ts";

const COMMAND_TIMEOUT_MS = 90_000;
const offline = { NO_BROWSER: "1", DO_NOT_TRACK: "1", npm_config_offline: "true", npm_config_update_notifier: "false" };

/** Comes with a new session of the first adapter. */
export async function openWorkspace(...adapters: Adapter[]) {
  const workspace = await openBareWorkspace(...adapters);
  await workspace.newSession();
  return workspace;
}

/** The supervisor and the model stop when the test ends. */
export async function openBareWorkspace(...adapters: Adapter[]) {
  const [adapter] = adapters;
  await requireLoopbackOnly();
  const { TESTED_CLI: cli, ACPBUS_NATS_SERVER, PATH, LANG } = process.env;
  if (!cli) throw new Error("TESTED_CLI is not set. Use `npm run test:agents`.");

  const model = await startModel();
  const { home, project, bin, temp } = await createFolders(adapters, model.url);
  const env = {
    ...offline,
    ...Object.assign({}, ...adapters.map((each) => each.env(model.url))),
    ACPBUS_NATS_SERVER,
    LANG,
    HOME: home,
    TMPDIR: temp,
    PATH: `${bin}:${PATH}`,
  };
  const launch = (args: string[], reject: boolean, moreEnv = {}) =>
    execa(process.execPath, [cli, ...args], {
      cwd: project,
      env: { ...env, ...moreEnv },
      extendEnv: false,
      stdin: "ignore",
      timeout: COMMAND_TIMEOUT_MS,
      reject,
    });
  const acpbus = async (...args: string[]) => (await launch(args, true)).stdout;
  onTestFinished(async () => {
    await acpbus("supervisor", "stop").finally(model.close);
  });

  const protocolFlags = adapter.protocol === 2 ? ["--protocol", "2"] : [];
  return {
    home,
    project,
    model,
    /** Returns stdout, and throws unless the exit code is 0. */
    acpbus,
    /** Returns the result, whatever the exit code. */
    run: (args: string[], moreEnv?: Record<string, string>) => launch(args, false, moreEnv),
    /** For a command that has no session to take the version from. */
    protocolFlags,
    newSession: (...flags: string[]) => launch([...protocolFlags, adapter.name, "sessions", "new", ...flags], true),
    async prompt(text: string, flags = ["--approve-all"]) {
      const turn = readTurn(await launch([adapter.name, ...flags, "--format", "json", text], false));
      if (adapter.protocol && turn.stopReason) expect(turn.protocol, turn.transcript).toBe(adapter.protocol);
      return turn;
    },
  };
}

async function createFolders(adapters: Adapter[], modelUrl: string) {
  const root = await mkdtemp(join(tmpdir(), `${adapters[0].name}-`));
  const folders = {
    home: join(root, "home"),
    temp: join(root, "tmp"),
    project: join(root, "project"),
    bin: join(root, "bin"),
  };
  for (const folder of Object.values(folders)) await mkdir(folder);
  for (const adapter of adapters) await setUp(adapter, folders, modelUrl);
  return folders;
}

async function setUp(adapter: Adapter, folders: { home: string; bin: string }, modelUrl: string) {
  for (const executable of adapter.executables) {
    await symlink(
      join(toolModules(toolFor(adapter.name, process.version)), executable),
      join(folders.bin, basename(executable)),
    );
  }
  for (const [path, content] of Object.entries(adapter.files?.(modelUrl) ?? {})) {
    const file = join(folders.home, path);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, typeof content === "string" ? content : JSON.stringify(content));
  }
}
