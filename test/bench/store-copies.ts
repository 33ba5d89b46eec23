// Fills a store with sessions, far more quickly than starting an agent for each would.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { execa } from "execa";
import { foldRecord, initialState } from "../../model/session.ts";
import { Bus } from "../../transport/bus/bus.ts";
import { LogReader, LogWriter } from "../../transport/bus/log.ts";
import { SessionIndex } from "../../transport/bus/session-index.ts";
import { randomId } from "../../transport/system/random.ts";
import type { Sandbox } from "./sandbox.ts";

const LANES = 64;

/** Copies the sandbox's one session under other names, each with its own log, summary and scope. */
export async function storeCopies(sandbox: Sandbox, count: number): Promise<void> {
  await sandbox.stopBackground();
  // Unlike the supervisor's, this server does not sync each write.
  const store = join(sandbox.folder, ".acpbus", "store");
  const config = join(sandbox.folder, "filling.conf");
  writeFileSync(config, "host: 127.0.0.1, port: -1, jetstream { max_file_store: 1000TB }");
  const server = execa(sandbox.client.env.ACPBUS_NATS_SERVER, ["-c", config, "--store_dir", store], { reject: false });
  const port = new Promise<number>((resolve) =>
    createInterface({ input: server.stderr }).on(
      "line",
      (line) => /connections on/.test(line) && resolve(Number(line.split(":").at(-1))),
    ),
  );
  const bus = new Bus({ locate: async () => ({ port: await port, token: "" }), patienceMs: 30_000 });
  try {
    const index = new SessionIndex(bus);
    const [{ spec: original }] = (await index.summaries().next()).value;
    const events = [];
    for await (const record of new LogReader(bus, original.id, 0).toEnd()) events.push(...record.events);
    let made = 0;
    const lane = async () => {
      while (made < count) {
        const spec = { ...original, id: randomId(), name: `copy-${made++}` };
        const log = new LogWriter({
          bus,
          key: spec.id,
          writerId: spec.id,
          after: 0,
          signal: new AbortController().signal,
          onStoreFull() {},
        });
        const record = await log.append([{ type: "session.created", spec }, ...events.slice(1)]);
        await Promise.all([
          index.saveSummary(foldRecord(initialState(spec), record)),
          index.moveScope(spec, spec.id, undefined),
        ]);
      }
    };
    await Promise.all(Array.from({ length: LANES }, lane));
  } finally {
    await bus.close();
    server.kill();
    await server;
  }
}
