import { watch } from "node:fs";
import { join } from "node:path";
import { type Actor, createActor, toPromise, waitFor } from "xstate";
import { rootMachine, type RootPort } from "../../machines/root.ts";
import { AcpbusError, type Failure, messageOf } from "../../model/errors.ts";
import { isFlowKey } from "../../model/flow/commands.ts";
import { numericVariable } from "../../model/launch.ts";
import { DEFAULT_SLOTS, DEFAULT_STORE_BYTES } from "../../model/limits.ts";
import { PRODUCT } from "../../model/product.ts";
import { busySessions } from "../../transport/bus/inbox.ts";
import { ensureHost } from "../../transport/server/host.ts";
import { endLeftovers } from "../../transport/server/leftovers.ts";
import { readBoot, withdrawRecord, writeBoot } from "../../transport/server/record.ts";
import { type Home, machineName } from "../../transport/system/home.ts";
import { Nursery } from "../../transport/system/nursery.ts";
import { identify } from "../../transport/system/process-table.ts";
import { randomId } from "../../transport/system/random.ts";
import type { ReachChild } from "../delegations.ts";
import { answerCommands } from "./control.ts";
import { EmbeddedServer } from "./embedded-server.ts";
import type { AgentsFor } from "./flows.ts";
import { listenForWork } from "./hints.ts";
import { newHost } from "./host.ts";
import { openLogger } from "./logger.ts";
import { sweepOneShots } from "./kept-one-shots.ts";
import { Owners } from "./owners.ts";
import { Services } from "./services.ts";
import type { HostSettings, Loan } from "./settings.ts";

export interface SupervisorOptions {
  home: Home;
  /** Started by a client: it logs only to its file, and exits when idle. */
  onDemand: boolean;
  loadSettings(loan: Loan): Promise<HostSettings>;
  reachChild: ReachChild;
  loadFlowAgents(): Promise<AgentsFor>;
  progress(line: string): void;
  onServing(): void;
}

const IDLE_EXIT_MS = 120_000;
/** Long enough for the client that started it to connect. */
const MIN_IDLE_EXIT_MS = 100;
/** An editor may save a file in several steps. */
const SAVE_SETTLE_MS = 30;

/** Runs until it is stopped or idle. The caller must hold the supervisor lock. */
export async function runSupervisor({
  home,
  onDemand,
  loadSettings,
  loadFlowAgents,
  reachChild,
  progress,
  onServing,
}: SupervisorOptions): Promise<void> {
  const log = openLogger(home.log, { echo: !onDemand });
  const settings = await loadSettings({}).catch((error): HostSettings => {
    if (!onDemand) throw error;
    // Local sessions go on. With no farm, remote work stays queued instead of being refused.
    log.error(messageOf(error));
    return { name: machineName(), slots: DEFAULT_SLOTS, webhooks: [] };
  });
  const last = readBoot(home);
  if (last) await endLeftovers(home, last.boot);
  const [boot, supervisor] = [randomId(), identify(process.pid)];
  writeBoot(home, { boot, supervisor });
  const { id, sealKey } = ensureHost(home);
  const storeBytes = numericVariable(process.env, "STORE_BYTES") ?? DEFAULT_STORE_BYTES;
  const identity = { version: PRODUCT.version, host: id, boot, sealKey, storeBytes, supervisor };
  const nursery = new Nursery(boot);
  const server = new EmbeddedServer({ home, nursery, log, identity, progress });
  const { bus } = server;
  const host = newHost({ id, boot, sealKey, storeBytes, home, log, nursery, bus, settings }, () => root);
  // A stray rejection belongs to one session, and must not end the others.
  process.on("unhandledRejection", host.onError);
  process.on("uncaughtExceptionMonitor", (error) => log.fatal({ err: error }, "supervisor crashed"));
  const owners = new Owners(host, loadFlowAgents, reachChild);
  const services = new Services(host, owners, server, loadSettings);

  let fatal: Failure | undefined;
  const port: RootPort = {
    newBus: () => server.newLife(),
    newOwner: (key) => owners.newLife(key),
    listen: (send) =>
      listenForWork(
        bus,
        id,
        async ({ key, upTo }) => {
          if (isFlowKey(key)) await owners.loadFlows();
          send({ type: "wake", key, upTo });
        },
        host.onError,
      ),
    onCrash: (child, failure, restarts) => log.warn({ child, restarts }, `crashed: ${failure.message}`),
    onOwnerEnded: (key, failure) => void owners.ended(key, failure).catch(host.onError),
    onServiceEnded(service, failure) {
      services.ended(service, failure);
      // A worker that its cluster turns away should fail where its service manager can see it.
      if (onDemand || !services.farmFailure || host.settings.farm?.kind !== "outside") return;
      fatal = services.farmFailure;
      root.send({ type: "drain" });
    },
    async withdraw() {
      // A client stores its prompt and then looks for the record; we do the reverse. One of us sees the other.
      withdrawRecord(home);
      const hasWork = (await busySessions(bus, id)).size > 0;
      if (hasWork) server.advertise();
      return !hasWork;
    },
  };
  const idleMs = onDemand
    ? Math.max(MIN_IDLE_EXIT_MS, numericVariable(process.env, "IDLE_EXIT_MS") ?? IDLE_EXIT_MS)
    : undefined;
  const root: Actor<typeof rootMachine> = createActor(rootMachine, { input: { port, idleMs } });
  const serving = waitFor(root, (snapshot) => snapshot.matches("serving"));
  const ready = serving.then(() => services.start().catch(host.onError));
  answerCommands(host, services, ready, () => ({
    ...host.actors(),
    farm: services.farmState,
    host: { name: host.settings.name, load: host.slots.load },
  }));
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => root.send({ type: "stop" }));
  const unwatch = watchConfig(home, () =>
    ready.then(() => services.reload()).catch((error) => log.error(messageOf(error))),
  );

  const stopSweeping = sweepOneShots(bus, join(home.run, "swept"), host.onError);

  log.info({ version: PRODUCT.version, boot, onDemand }, "supervisor starting");
  const stopped = toPromise(root.start());
  ready.then(onServing, () => log.info("stopped before serving"));
  const { failure = fatal } = await stopped;
  unwatch();
  stopSweeping();
  withdrawRecord(home);
  await services.close();
  await bus.close();
  nursery.close();
  log[failure ? "fatal" : "info"]({ failure }, "supervisor stopped");
  if (failure) throw new AcpbusError(failure);
}

/** The folder is watched, since an editor often replaces the file. */
function watchConfig(home: Home, onChange: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const watcher = watch(home.root, (_, file) => {
    if (file !== "config.json") return;
    clearTimeout(timer);
    timer = setTimeout(onChange, SAVE_SETTLE_MS);
  });
  return () => watcher.close();
}
