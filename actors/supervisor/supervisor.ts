import { createActor, toPromise, waitFor } from "xstate";
import { rootMachine, type RootPort } from "../../machines/root.ts";
import { AcpbusError, type Failure, messageOf } from "../../model/errors.ts";
import { numericVariable } from "../../model/launch.ts";
import { DEFAULT_STORE_BYTES } from "../../model/limits.ts";
import { PRODUCT } from "../../model/product.ts";
import { encode } from "../../transport/bus/codec.ts";
import { eraseSession } from "../../transport/bus/erase.ts";
import { SessionIndex } from "../../transport/bus/session-index.ts";
import { Inbox, inboxSizes } from "../../transport/bus/inbox.ts";
import { lastToken, subjects } from "../../transport/bus/subjects.ts";
import { ensureHost } from "../../transport/server/host.ts";
import { endLeftovers } from "../../transport/server/leftovers.ts";
import { readBoot, withdrawRecord, writeBoot } from "../../transport/server/record.ts";
import type { Home } from "../../transport/system/home.ts";
import { Nursery } from "../../transport/system/nursery.ts";
import { identify, isRunning } from "../../transport/system/process-table.ts";
import { randomId } from "../../transport/system/random.ts";
import { newOwnerLife } from "../owner.ts";
import { actorTree } from "./actor-tree.ts";
import { BusBackend } from "./bus-backend.ts";
import { EmbeddedServer } from "./embedded-server.ts";
import { listenForWork } from "./hints.ts";
import { openLogger } from "./logger.ts";

export interface SupervisorOptions {
  home: Home;
  /** Started by a client: it logs only to its file, and exits when idle. */
  onDemand: boolean;
  progress(line: string): void;
  onServing(): void;
}

const IDLE_EXIT_MS = 120_000;
/** Long enough for the client that started it to connect. */
const MIN_IDLE_EXIT_MS = 100;
const AGENT_EXIT_GRACE_MS = 500;

/** Runs until it is stopped or idle. The caller must hold the supervisor lock. */
export async function runSupervisor({ home, onDemand, progress, onServing }: SupervisorOptions): Promise<void> {
  const log = openLogger(home.log, { echo: !onDemand });
  const onError = (error: unknown) => log.error({ err: error }, messageOf(error));
  // A stray rejection belongs to one session, and must not end the others.
  process.on("unhandledRejection", onError);
  process.on("uncaughtExceptionMonitor", (error) => log.fatal({ err: error }, "supervisor crashed"));

  const last = readBoot(home);
  if (last) await endLeftovers(home, last.boot);
  const [boot, supervisor] = [randomId(), identify(process.pid)];
  writeBoot(home, { boot, supervisor });
  const { id: host, sealKey } = ensureHost(home);
  const storeBytes = numericVariable(process.env, "STORE_BYTES") ?? DEFAULT_STORE_BYTES;
  const identity = { version: PRODUCT.version, host, boot, sealKey, storeBytes, supervisor };
  const nursery = new Nursery(boot);
  const server = new EmbeddedServer({ home, nursery, log, identity, progress });
  const { bus } = server;
  const agentHost = { nursery, home, exitGraceMs: AGENT_EXIT_GRACE_MS };
  const backendOf = (id: string) => {
    const onStoreFull = () => log.warn({ session: id }, "the store is full; this session waits for space");
    return new BusBackend({ bus, session: { home: host, id }, boot, sealKey, onStoreFull });
  };

  async function afterOwner(sessionId: string, error?: Failure): Promise<void> {
    if (error) {
      log.error({ session: sessionId, failure: error }, "queue owner gave up");
      const backend = backendOf(sessionId);
      await backend.open();
      await backend.write([{ type: "owner.failed", error }]);
    } else if (root.getSnapshot().matches("serving")) {
      // A command may have arrived while the owner was letting go.
      if (await new Inbox(bus, { home: host, id: sessionId }, sealKey).next())
        return root.send({ type: "wake", sessionId });
      const state = await new SessionIndex(bus).summary(sessionId);
      // An `exec` deletes its own session, unless it was killed.
      if (state?.spec.oneShot && !isRunning(state.spec.oneShot)) await eraseSession(bus, state);
    }
  }

  const port: RootPort = {
    newBus: () => server.newLife(),
    newOwner: (sessionId) => newOwnerLife(backendOf(sessionId), { host, boot, pid: process.pid }, agentHost),
    listen: (send) => listenForWork(bus, host, send, onError),
    onCrash: (child, failure, restarts) => log.warn({ child, restarts }, `crashed: ${failure.message}`),
    onOwnerEnded: (sessionId, failure) => void afterOwner(sessionId, failure).catch(onError),
    async withdraw() {
      // A client stores its prompt and then looks for the record; we do the reverse. One of us sees the other.
      withdrawRecord(home);
      const hasWork = (await inboxSizes(bus, host)).size > 0;
      if (hasWork) server.advertise();
      return !hasWork;
    },
  };
  const idleMs = onDemand
    ? Math.max(MIN_IDLE_EXIT_MS, numericVariable(process.env, "IDLE_EXIT_MS") ?? IDLE_EXIT_MS)
    : undefined;
  const root = createActor(rootMachine, { input: { port, idleMs } });
  bus.subscribe({
    subject: subjects.supervisor(host, "*"),
    onMessage(message) {
      const verb = lastToken(message.subject);
      if (verb === "touch" || verb === "yield") root.send({ type: verb });
      else message.respond(encode(actorTree(root)));
    },
  });
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => root.send({ type: "stop" }));

  log.info({ version: PRODUCT.version, boot, onDemand }, "supervisor starting");
  const stopped = toPromise(root.start());
  waitFor(root, (snapshot) => snapshot.matches("serving")).then(onServing, () => log.info("stopped before serving"));
  const { failure } = await stopped;
  withdrawRecord(home);
  await bus.close();
  nursery.close();
  log[failure ? "fatal" : "info"]({ failure }, "supervisor stopped");
  if (failure) throw new AcpbusError(failure);
}
