// The other versions and front doors: v2, conformance runs, MCP, editors and watch mode.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { median } from "./measure.ts";
import { waitUntil } from "./processes.ts";
import { numberedLines, printed, printedOnce, SESSION, warmSession } from "./rows.ts";
import { libraryTurns, slowdown, type Study } from "./studies.ts";

const UPDATES = 100_000;
const [FOLDERS, FILES_IN_EACH] = [5000, 10];
const IDLE_MS = 2000;
const MS_IN_TICK = 10;

const samples = async (count: number, sample: () => Promise<number>) => {
  const times = [];
  while (times.length < count) times.push(await sample());
  return median(times);
};

export const gatewayStudies: Study[] = [
  {
    work: "v2",
    async run(v1, v2) {
      const agent = [
        "--agent",
        `node ${JSON.stringify(join(import.meta.dirname, "dual-agent.mjs"))}`,
        "--format",
        "quiet",
      ];
      await v1.cli(...agent, "sessions", "new");
      await v2.cli(...agent, "--protocol", "2", "sessions", "new");
      printedOnce(await v2.cli(...agent.slice(0, 2), "--format", "json", "1"), '"state":"idle"');
      const stream = async (sandbox) => printed(await sandbox.cli(...agent, String(UPDATES)), numberedLines(UPDATES));
      return [
        { work: "100,000 updates over v2, against v1", value: await slowdown(v1, v2, stream), unit: "x", limit: 1.3 },
      ];
    },
  },
  {
    work: "conformance",
    async run(sandbox) {
      const core = async () => printedOnce(await sandbox.cli("--format", "json", "conformance", "demo"), '"passed":21');
      return [
        { work: "The core conformance profile on `demo`", value: await samples(3, core), unit: " ms", limit: 5000 },
      ];
    },
  },
  {
    work: "gateways",
    async run(sandbox) {
      await warmSession(sandbox);
      const own = await libraryTurns(sandbox, "direct", 500);
      const added = async (way: string) => (await libraryTurns(sandbox, way, 500)) - own;
      const streamed = async () =>
        printedOnce(await sandbox.run("json", "prompt", "-s", SESSION, `stream ${UPDATES}`), "stopReason");
      return [
        { work: "Added to a warm turn by `mcp`", value: await added("mcp"), unit: " ms", limit: 10 },
        { work: "Added to a warm turn by `serve`", value: await added("serve"), unit: " ms", limit: 10 },
        {
          work: "100,000 updates through `serve`, against the CLI's JSON",
          value: (await libraryTurns(sandbox, "serve", 5, UPDATES)) / (await samples(5, streamed)),
          unit: "x",
          limit: 2,
        },
      ];
    },
  },
  {
    work: "watch",
    async run(sandbox) {
      const tree = join(sandbox.folder, "tree");
      for (let folder = 0; folder < FOLDERS; folder++) {
        const path = join(tree, `package-${folder % 50}`, `part-${folder}`);
        mkdirSync(path, { recursive: true });
        for (let file = 0; file < FILES_IN_EACH; file++) writeFileSync(join(path, `${file}.ts`), "");
      }
      const flags = ["--format", "quiet", "--cwd", tree, "demo", "watch", "--glob", "**/*.ts", "echo ran"];
      await sandbox.cli("--cwd", tree, "demo", "sessions", "new");
      const started = performance.now();
      const watch = spawn(sandbox.setup.node, [sandbox.client.script, ...flags], {
        env: sandbox.env,
        stdio: ["ignore", "pipe", "ignore"],
      });
      try {
        let output = "";
        watch.stdout.on("data", (bytes) => (output += bytes));
        const ran = (times: number) => waitUntil("the prompt to run", () => output.split("ran").length > times);
        await ran(1);
        const firstMs = performance.now() - started;
        // Its user and system time.
        const ticks = () =>
          readFileSync(`/proc/${watch.pid}/stat`, "utf8")
            .split(" ")
            .slice(13, 15)
            .reduce((sum, n) => sum + Number(n), 0);
        // A median, since V8 gives back the memory of the scan at some point.
        const share = await samples(7, async () => {
          const before = ticks();
          await sleep(IDLE_MS);
          return (100 * (ticks() - before) * MS_IN_TICK) / IDLE_MS;
        });
        writeFileSync(join(tree, "package-0", "part-0", "0.ts"), "changed");
        await ran(2);
        return [
          { work: "`watch` in a tree of 50,000 files: until the first answer", value: firstMs, unit: " ms" },
          { work: "The same: its share of a core when idle", value: share, unit: "%", limit: 0.5 },
        ];
      } finally {
        watch.kill("SIGINT");
        await once(watch, "close");
      }
    },
  },
];
