// A library subscriber, a CLI one that is killed and resumed from its cursor, and two durable copies, one of them killed.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Farm } from "./farm.ts";
import { nameOf, seqOf, type StoredRecord, type Subscription } from "./history.ts";
import { seeded } from "./random.ts";
import { drained } from "./wait.ts";

export class Subscribers {
  /** By pooled session, the host that owns it. */
  readonly owners = new Map<string, string>();
  /** The sessions that are in a turn. */
  readonly busy = new Set<string>();
  turnsEnded = 0;
  kills = 0;
  private readonly farm: Farm;
  private readonly onError: (where: string, error: Error) => void;
  private readonly library: Subscription = { name: "the library's subscriber", durable: false, received: [] };
  private readonly resumed: Subscription = { name: "the resumed subscriber", durable: false, received: [] };
  private readonly durable: Subscription = { name: "the durable subscription", durable: true, received: [] };
  private isCalm = false;

  constructor(farm: Farm, onError: Subscribers["onError"]) {
    [this.farm, this.onError] = [farm, onError];
  }

  start(seed: number) {
    void this.followByLibrary();
    void this.followByCli(this.resumed, seeded(seed, "resumed"));
    void this.followByCli(this.durable, seeded(seed, "durable"));
    void this.followByCli(this.durable);
  }

  /** What each has received up to the end of this log, once it has had the time to. */
  async catchUp(log: StoredRecord[]): Promise<Subscription[]> {
    this.isCalm = true;
    const [published, end] = [log.flatMap((record) => record.published), log.at(-1)?.seq ?? 0];
    const all = [this.library, this.resumed, this.durable];
    await drained(() => {
      const sets = all.map(({ received }) => new Set(received));
      return published.filter((event) => sets.some((received) => !received.has(event))).length;
    });
    return all.map((one) => ({ ...one, received: one.received.filter((event) => seqOf(event) <= end) }));
  }

  private async followByLibrary() {
    for (let cursor = "start"; ; await sleep(200)) {
      let client;
      try {
        client = await this.farm.connect();
        for await (const event of client.events({ cursor })) {
          this.library.received.push(nameOf(event));
          if (event.type === "owner_claimed" && event.pool) this.owners.set(event.sessionId, event.host);
          if (event.type === "owner_released") this.owners.delete(event.sessionId);
          if (event.type === "turn_result") this.turnsEnded++;
          if (event.type === "turn_started") this.busy.add(event.sessionId);
          if (event.type === "turn_result") this.busy.delete(event.sessionId);
          ({ cursor } = event);
        }
      } catch (error) {
        this.onError(this.library.name, error);
      }
      await client?.close();
    }
  }

  private async followByCli({ name, durable, received }: Subscription, killer?: ReturnType<typeof seeded>) {
    const { argv, env } = this.farm.cli;
    for (let cursor = "start"; ; await sleep(200)) {
      const args = durable ? ["--durable", "chaos", "--cursor", "start"] : ["--cursor", cursor];
      const child = spawn(argv[0], [argv[1], "events", ...args], { env, stdio: ["ignore", "pipe", "pipe"] });
      let [unfinishedLine, complaints] = ["", ""];
      child.stderr.on("data", (text) => (complaints += text));
      child.stdout.setEncoding("utf8").on("data", (text) => {
        const lines = (unfinishedLine + text).split("\n");
        unfinishedLine = lines.pop()!;
        for (const event of lines.map((line) => JSON.parse(line))) {
          received.push(nameOf(event));
          ({ cursor } = event);
        }
      });
      const kill = () => this.isCalm || (this.kills += Number(child.kill("SIGKILL")));
      const timer = killer && setTimeout(kill, killer.between(3000, 25_000));
      const [code] = await once(child, "close");
      clearTimeout(timer);
      if (!child.killed) this.onError(name, new Error(`exit ${code}: ${complaints.trim()}`));
    }
  }
}
