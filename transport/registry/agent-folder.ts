import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { runtimeError } from "../../model/errors.ts";
import type { Distribution, Entry } from "../../model/registry.ts";
import { lockCurrentDirectory } from "../server/lock.ts";
import { type Home, makePrivateDirectory } from "../system/home.ts";

const LOCK_WAIT_MINUTES = 20;
const LOCK_POLL_MS = 50;

/**
 * Where an added agent is kept: its releases, and a launcher that starts the current one. Sessions are stored under
 * a command line, so the config names only the launcher, which an upgrade does not move.
 */
export class AgentFolder {
  readonly launcher: string;
  readonly release: string;
  private readonly path: string;

  constructor(home: Home, name: string, { id, version }: Entry, distribution: Distribution) {
    const { args: _args, env: _env, ...content } = distribution;
    const hash = createHash("sha256").update(JSON.stringify([version, content]));
    this.path = join(home.root, "agents", name);
    this.launcher = join(this.path, id);
    this.release = join(this.path, `release.${hash.digest("hex").slice(0, 16)}`);
  }

  /** Runs `install`, and takes back what it has added if it fails. */
  async fill<T>(install: () => Promise<T>): Promise<T> {
    const added = [this.path, this.release].find((path) => !existsSync(path));
    makePrivateDirectory(this.path);
    try {
      return await install();
    } catch (error) {
      if (added) rmSync(added, { recursive: true, force: true });
      throw error;
    }
  }

  /** Says whether the launcher has changed. The release before it stays, since an agent may be running from it. */
  activate(script: string): boolean {
    const before = existsSync(this.launcher) ? readFileSync(this.launcher, "utf8") : "";
    if (script === before) return false;
    writeFileSync(`${this.launcher}.part`, script, { mode: 0o700, flush: true });
    renameSync(`${this.launcher}.part`, this.launcher);
    for (const file of readdirSync(this.path)) {
      const isUnused = file.startsWith("release.") && file !== basename(this.release) && !before.includes(`/${file}/`);
      if (isUnused) rmSync(join(this.path, file), { recursive: true, force: true });
    }
    return true;
  }
}

/** Waits until no other process is adding an agent, and keeps them out until this one exits. */
export async function lockAgents(home: Home, progress: (line: string) => void): Promise<void> {
  const folder = join(home.root, "agents", ".lock");
  const [cwd, deadline] = [process.cwd(), Date.now() + LOCK_WAIT_MINUTES * 60_000];
  makePrivateDirectory(folder);
  process.chdir(folder);
  try {
    for (let tries = 0; !(await lockCurrentDirectory()); tries++) {
      if (tries === 0) progress("waiting for another `acpbus agents add`");
      if (Date.now() > deadline) {
        const message = `Another \`acpbus agents add\` has not ended within ${LOCK_WAIT_MINUTES} minutes.`;
        throw runtimeError("AGENTS_LOCKED", message, "End it, and try again.");
      }
      await sleep(LOCK_POLL_MS);
    }
  } finally {
    process.chdir(cwd);
  }
}
