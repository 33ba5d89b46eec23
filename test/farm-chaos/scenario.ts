// The run itself, inside the namespaces that run.ts has made. When it exits, the kernel ends all that it started.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { check } from "./checker.ts";
import { Clients } from "./clients.ts";
import { startFarm } from "./farm.ts";
import { inflict } from "./faults.ts";
import type { History } from "./history.ts";
import { WORKERS } from "./network.ts";
import { report } from "./report.ts";
import { endOf, planFaults } from "./schedule.ts";
import { readLog } from "./stored-log.ts";
import { Subscribers } from "./subscribers.ts";
import { drained } from "./wait.ts";

process.on("uncaughtException", giveUp);
await run(JSON.parse(process.argv[2])).catch(giveUp);

function giveUp(error: Error) {
  console.error(error);
  process.exit(2);
}

async function run(settings) {
  const errors: string[] = [];
  const onError = (where: string, { message, detailCode }) => {
    errors.push(`${where}: ${detailCode ?? message.replaceAll("\n", " ").slice(0, 160)}`);
    appendFileSync(join(settings.folder, "clients.log"), `${new Date().toISOString()} ${where}: ${message}\n`);
  };
  const farm = await startFarm(settings);
  const [clients, subscribers] = [new Clients(farm, onError), new Subscribers(farm, onError)];
  await clients.open();
  subscribers.start(settings.seed);
  const { owners, busy } = subscribers;
  // After a turn, a session keeps its owner, so the first fault has some to take over.
  await clients.promptEach();
  await drained(() => Math.max(0, clients.prompts.length - subscribers.turnsEnded));
  const owner = WORKERS.find((worker) => [...owners.values()].includes(worker));
  if (!owner) throw new Error("No worker was seen to claim a pooled session.");

  const [plan, began] = [planFaults(settings, owner), Date.now()];
  const say = (text: string) => console.log(`${((Date.now() - began) / 1000).toFixed(1).padStart(6)} s  ${text}`);
  say(`the farm is up, at ${new Date(began).toISOString()}`);
  const [faults] = await Promise.all([
    inflict(plan, began, farm, { owners, busy, agents: clients.agents }, say),
    clients.sendAll(settings, began, Math.max(...plan.map(endOf))),
  ]);
  say("all faults are healed; waiting for the last turns");
  await clients.promptEach();

  const ledger = readFileSync(farm.ledger, "utf8").split("\n").slice(0, -1);
  const log = await readLog(farm.bus);
  say("the log is read; waiting for the subscribers");
  const subscriptions = await subscribers.catchUp(log);
  const history: History = { prompts: clients.prompts, ledger, log, subscriptions, faults, crashes: farm.crashes };
  say("checking");
  const violations = check(history);
  writeFileSync(join(settings.folder, "history.json"), JSON.stringify({ ...history, violations }));
  const text = `${report(history, violations, errors, subscribers.kills)}\n`;
  process.stdout.write(text, () => process.exit(violations.length > 0 ? 1 : 0));
}
