import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ownActors } from "../../client/actors.ts";
import { LocalConnection } from "../../client/local-connection.ts";
import { AcpbusError, failureOf, messageOf, runtimeError } from "../../model/errors.ts";
import type { ActorNode } from "../../model/supervision.ts";
import { liveRecord, markStopped, readBoot, readRecord } from "../../transport/server/record.ts";
import { isRunning, signalProcess } from "../../transport/system/process-table.ts";
import { numberFlag } from "../arguments.ts";
import type { Context } from "../context.ts";
import { fields } from "../render/table.ts";

/** Longer than all of the supervisor's own shutdown deadlines together. */
const STOP_LIMIT_MS = 20_000;

export async function start(context: Context): Promise<void> {
  // It starts even with a broken config, so that the sessions can be reached.
  await context.loadConfig().catch((error) => context.output.note(messageOf(error)));
  const buses = await context.buses();
  const { metrics, offer, webhooks } = context.config?.own ?? {};
  if (context.config && (buses.membership || metrics || offer || webhooks))
    await (await import("./farm-member.ts")).serveFarm(context);
  else await buses.local();
  await status(context);
}

export async function status(context: Context): Promise<void> {
  const { home, output } = context;
  if (!liveRecord(home)) {
    const last = readBoot(home)?.supervisor;
    const state = last && isRunning(last) ? { status: "starting", pid: last.pid } : { status: "stopped" };
    return output.result({
      json: { action: "supervisor_status", running: false, ...state, home: home.root },
      text: fields({ ...state, home: home.root }),
      quiet: state.status,
    });
  }
  const connection = await LocalConnection.open();
  const { farm, host: _host, ...actors } = await ownActors(connection);
  const { supervisor, server, port, version, host } = connection.record;
  const facts = {
    status: "running",
    pid: supervisor.pid,
    busPid: server.pid,
    busPort: port,
    busVersion: server.version,
    version,
    host,
    home: home.root,
    ...(farm && { farm }),
  };
  await output.result({
    json: { action: "supervisor_status", running: true, ...facts, actors },
    text: [...fields(facts), "", ...drawTree(actors)],
    quiet: "running",
  });
}

export async function stop({ home, output }: Context): Promise<void> {
  const last = readBoot(home);
  const stopped = last !== undefined && isRunning(last.supervisor);
  if (stopped) {
    markStopped(home);
    signalProcess(last.supervisor.pid, "SIGTERM");
    for (const deadline = Date.now() + STOP_LIMIT_MS; isRunning(last.supervisor); await sleep(10)) {
      if (Date.now() > deadline) signalProcess(last.supervisor.pid, "SIGKILL");
    }
  }
  // A supervisor that was killed did not withdraw its record, and may have left processes.
  if (last && readRecord(home)?.boot === last.boot)
    await (await import("../../transport/server/leftovers.ts")).endLeftovers(home, last.boot);
  await output.result({
    json: { action: "supervisor_stopped", stopped },
    text: stopped ? "supervisor stopped" : "supervisor is not running",
  });
}

export async function drain({ home, flags, output }: Context): Promise<void> {
  const record = liveRecord(home);
  if (record) {
    const connection = await LocalConnection.open();
    // The supervisor may be gone before it has answered, and must not be started again for that.
    connection.waiting++;
    markStopped(home);
    await connection.ask("drain", {}).catch((error) => {
      if (failureOf(error).detailCode !== "SUPERVISOR_STOPPED") throw error;
    });
    await connection.close();
    output.banner("draining: running turns finish, and no new one starts");
    const seconds = numberFlag(flags, "timeout", { positive: true }) ?? Infinity;
    for (const deadline = Date.now() + seconds * 1000; isRunning(record.supervisor); await sleep(20)) {
      if (Date.now() > deadline)
        throw new AcpbusError({
          code: "TIMEOUT",
          origin: "cli",
          message: `Turns are still running after ${seconds} s, and the drain goes on.`,
          hint: "`acpbus supervisor stop` interrupts them.",
        });
    }
  }
  await output.result({
    json: { action: "supervisor_drained", drained: Boolean(record) },
    text: record ? "supervisor drained and stopped" : "supervisor is not running",
  });
}

export async function metrics({ home, output }: Context): Promise<void> {
  if (!liveRecord(home))
    throw runtimeError("SUPERVISOR_STOPPED", "The supervisor is not running.", "Run `acpbus supervisor start`.");
  await output.write(await (await LocalConnection.open()).ask("metrics", {}));
}

export async function logs({ home, flags, output }: Context): Promise<void> {
  const files = [`${home.log}.1`, home.log].filter((file) => existsSync(file));
  const lines = files.flatMap((file) => readFileSync(file, "utf8").split("\n")).filter(Boolean);
  const tail = numberFlag(flags, "tail", { whole: true, positive: true }) ?? lines.length;
  await output.write(
    lines
      .slice(-tail)
      .map((line) => `${line}\n`)
      .join(""),
  );
}

function drawTree({ id, machine, state, restarts, children }: ActorNode, indent = ""): string[] {
  const name = machine === "keeper" ? `keeper of ${id}` : machine;
  return [
    `${indent}${name}: ${state}${restarts ? ` (${restarts} restarts)` : ""}`,
    ...children.flatMap((child) => drawTree(child, `${indent}  `)),
  ];
}
