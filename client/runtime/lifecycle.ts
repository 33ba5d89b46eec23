import { randomUUID } from "node:crypto";
import type { AgentHost } from "../../actors/services/scope.ts";
import { isoTime } from "../../model/time.ts";

export interface AcpProcessLaunch {
  launchId: string;
  scope: { kind: "runtime-session"; sessionKey: string } | { kind: "runtime-probe"; agent: string };
  command: string;
  args: string[];
  cwd: string;
}

type Started = AcpProcessLaunch & { pid: number; startedAt: string };

/** The first two are waited for, and can refuse the start by throwing. The others only inform. */
export interface AcpProcessLifecycle {
  onBeforeSpawn?(launch: AcpProcessLaunch): void | Promise<void>;
  onSpawned?(process: Started): void | Promise<void>;
  onSpawnFailed?(failure: AcpProcessLaunch & { error: unknown; failedAt: string }): void | Promise<void>;
  onExit?(exit: Started & { exitCode: number | null; signal: string | null; exitedAt: string }): void | Promise<void>;
}

/** @internal */
export function spawnHook(
  hooks: AcpProcessLifecycle,
  scopeOf: (sessionId: string) => AcpProcessLaunch["scope"],
): AgentHost["aroundSpawn"] {
  const inform = (call: () => unknown) => void Promise.allSettled([Promise.resolve().then(call)]);
  return async ({ sessionId, argv: [command, ...args], cwd }, spawn) => {
    const launch: AcpProcessLaunch = {
      launchId: randomUUID(),
      scope: scopeOf(sessionId),
      command: command!,
      args,
      cwd,
    };
    await hooks.onBeforeSpawn?.(launch);
    const child = await spawn().catch((error) => {
      inform(() => hooks.onSpawnFailed?.({ ...launch, error, failedAt: isoTime(Date.now()) }));
      throw error;
    });
    const started = { ...launch, pid: child.pid, startedAt: isoTime(Date.now()) };
    try {
      await hooks.onSpawned?.(started);
    } finally {
      inform(() =>
        child.gone.then(({ code, signal }) =>
          hooks.onExit?.({ ...started, exitCode: code, signal, exitedAt: isoTime(Date.now()) }),
        ),
      );
    }
    return child;
  };
}
