// What has no counterpart in acpx: how acpbus scales, and what its library and its rules cost.
import { dirname, join } from "node:path";
import { Engine } from "../../model/rules/engine.ts";
import { homeAt } from "../../transport/system/home.ts";
import { placeAt } from "../../transport/system/place.ts";
import { median } from "./measure.ts";
import { printed, printedOnce, SESSION, warmSession } from "./rows.ts";
import type { Sandbox } from "./sandbox.ts";
import { storeCopies } from "./store-copies.ts";

export interface Finding {
  work: string;
  value: number;
  unit: string;
  /** The most that it may be. */
  limit?: number;
  /** The least. */
  floor?: number;
}

export interface Study {
  work: string;
  run(small: Sandbox, large: Sandbox): Promise<Finding[]>;
}

const STORED_SESSIONS = 100_000;
const LONG_LOG_TURNS = 2000;
const RULES = 1000;

export const studies: Study[] = [
  {
    work: "stored sessions",
    async run(small, large) {
      for (const sandbox of [small, large]) await warmSession(sandbox);
      await storeCopies(large, STORED_SESSIONS);
      const start = await large.cli("supervisor", "start");
      const listed = await large.run("quiet", "sessions", "list", "--local");
      if (listed.stdout.split("\n").length !== STORED_SESSIONS + 2) throw new Error("The copies are not all listed");
      const prompt = async (sandbox: Sandbox) => printed(await sandbox.prompt(SESSION, "echo hi"), "hi\n");
      const status = async (sandbox: Sandbox) =>
        printed(await sandbox.run("quiet", "status", "-s", SESSION), "running\n");
      const many = "100,000 stored sessions";
      return [
        {
          work: `A prompt with ${many}, against one`,
          value: await slowdown(small, large, prompt),
          unit: "x",
          limit: 1.2,
        },
        {
          work: `\`status\` with ${many}, against one`,
          value: await slowdown(small, large, status),
          unit: "x",
          limit: 1.2,
        },
        { work: `\`supervisor start\` with ${many}`, value: start.ms, unit: " ms" },
        { work: `\`sessions list --local\` of ${many}`, value: listed.ms, unit: " ms" },
      ];
    },
  },
  {
    work: "history",
    async run(small, large) {
      await libraryTurns(small, "client", 20);
      await libraryTurns(large, "client", LONG_LOG_TURNS);
      const history = async (sandbox: Sandbox) =>
        printedOnce(await sandbox.run("text", "sessions", "history", SESSION), "(20/");
      return [
        {
          work: "`history --limit 20` after 2,000 turns, against 20",
          value: await slowdown(small, large, history),
          unit: "x",
          limit: 1.2,
        },
      ];
    },
  },
  {
    work: "library",
    async run(sandbox) {
      const own = await libraryTurns(sandbox, "direct", 500);
      const added = async (way: string) => (await libraryTurns(sandbox, way, 500)) - own;
      return [
        { work: "Added to a warm turn by `acpbus`", value: await added("client"), unit: " ms", limit: 5 },
        { work: "Added to a warm turn by the shared runtime", value: await added("shared"), unit: " ms", limit: 5 },
        {
          work: "Added to a warm turn by the in-process runtime",
          value: await added("in-process"),
          unit: " ms",
          limit: 5,
        },
      ];
    },
  },
  {
    work: "rules",
    async run({ folder }) {
      const shapes = [
        (n: number) => ({ deny: "edit", path: `**/secret-${n}.*` }),
        (n: number) => ({ allow: "edit", path: `packages/p${n}/**/*.ts` }),
        (n: number) => ({ deny: "execute", command: `tool${n} * --force*` }),
        (n: number) => ({ allow: "execute", command: `npm run task${n} *` }),
      ];
      const rules = Array.from({ length: RULES }, (_, n) => shapes[n % shapes.length](n));
      const engine = new Engine(
        { mode: "deny-all", policy: { rules } },
        placeAt(folder, homeAt(join(folder, "state"))),
      );
      const actions = {
        "an edit": { kind: "edit", title: "", paths: ["packages/p997/src/deep/file.ts"] },
        "a shell line": {
          kind: "execute",
          title: "",
          command: "npm run task999 -- src/a.ts && npm run task995 | npm run task991 > packages/p997/log.ts",
        },
      };
      return Object.entries(actions).map(([name, action]) => {
        const times = Array.from({ length: 500 }, () => {
          const started = performance.now();
          if (engine.decide(action).verdict !== "allow") throw new Error(`The last rules did not allow ${name}`);
          return performance.now() - started;
        });
        return { work: `Deciding ${name} with 1,000 rules`, value: median(times), unit: " ms", limit: 1 };
      });
    },
  },
];

export async function slowdown(
  small: Sandbox,
  large: Sandbox,
  sample: (sandbox: Sandbox) => Promise<number>,
): Promise<number> {
  const [few, many] = [[], []];
  for (let round = 0; round < 21; round++) {
    few.push(await sample(small));
    many.push(await sample(large));
  }
  return median(many) / median(few);
}

/** The median time of a turn. */
export async function libraryTurns(sandbox: Sandbox, way: string, turns: number, updates = 0): Promise<number> {
  const args = [
    dirname(sandbox.client.script),
    sandbox.setup.agentCommand,
    way,
    SESSION,
    String(turns),
    String(updates),
  ];
  return median(JSON.parse((await sandbox.node(join(import.meta.dirname, "library-turns.mjs"), ...args)).stdout));
}
