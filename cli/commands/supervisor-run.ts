import { writeSync } from "node:fs";
import { reachChild } from "../../client/parent.ts";
import { failureOf, hasErrno, runtimeError } from "../../model/errors.ts";
import type { StartReport } from "../../transport/server/launch.ts";
import { lockCurrentDirectory } from "../../transport/server/lock.ts";
import { makePrivateDirectory } from "../../transport/system/home.ts";
import { ProcessTree } from "../../transport/system/process-tree.ts";
import type { Context } from "../context.ts";
import { loadHostSettings } from "../host-settings.ts";

export async function run({ home, flags, output }: Context): Promise<number | void> {
  const onDemand = flags["on-demand"] === true;
  try {
    process.umask(0o077);
    makePrivateDirectory(home.run);
    process.chdir(home.run);
    if (!(await lockCurrentDirectory())) {
      if (onDemand) return tellStarter({ settled: "lockHeld" });
      throw runtimeError(
        "SUPERVISOR_RUNNING",
        `A supervisor is already running for ${home.root}.`,
        "Run `acpbus supervisor stop` first.",
      );
    }
    const { runSupervisor } = await import("../../actors/supervisor/supervisor.ts");
    await runSupervisor({
      home,
      onDemand,
      // One that runs in the foreground was given its environment on purpose.
      loadSettings: ({ bus, env }) => loadHostSettings(home, flags.bus, { bus, env: onDemand ? env : undefined }),
      loadFlowAgents: async () => (await import("../../client/flows/bus-sessions.ts")).agentsOnBus,
      reachChild,
      progress: (line) => (onDemand ? tellStarter({ progress: line }) : output.progress(line)),
      onServing: () => onDemand && tellStarter({ settled: "serving" }),
    });
  } catch (error) {
    if (onDemand) tellStarter({ failure: failureOf(error) });
    throw error;
  }
}

export async function reap({ args: [marker, ...groups] }: Context): Promise<void> {
  await new ProcessTree(marker!, groups.map(Number)).end();
}

function tellStarter(report: StartReport): void {
  try {
    writeSync(1, `${JSON.stringify(report)}\n`);
  } catch (error) {
    // The starter has stopped listening, or was killed.
    if (!hasErrno(error, "EPIPE", "ECONNRESET")) throw error;
  }
}
