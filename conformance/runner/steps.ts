import { setTimeout as sleep } from "node:timers/promises";
import { objectsIn } from "../../model/wire.ts";
import type { ErrorPattern, Step } from "../format.ts";
import { CaseFailure, CaseSkipped } from "./traffic.ts";
import { type Exchange, resultOf, type Trial, type UpdateFilter } from "./trial.ts";
import { at, show } from "./values.ts";

const MAX_PAGES = 100;

type Steps = { [Action in Step["action"]]: (trial: Trial, step: Extract<Step, { action: Action }>) => unknown };

const STEPS: Steps = {
  async new_session(trial, step) {
    const cwd = step.cwd === undefined ? trial.saved.get("cwd") : trial.saved.withDirectory(step.cwd);
    const exchange = await trial.ask("session/new", { cwd, mcpServers: [] });
    const sessionId = at(exchange.result, "sessionId");
    settle(trial, step, exchange, sessionId);
    if (!exchange.error && typeof sessionId !== "string")
      throw new CaseFailure(`session/new gave no session id: ${show(exchange.result)}`);
  },
  async prompt(trial, step) {
    const call = sendPrompt(trial, step);
    settle(trial, step, await trial.endOfTurn(call, call.sessionId));
  },
  prompt_background: (trial, step) => trial.background.set(step.save_as, sendPrompt(trial, step)),
  async await_background(trial, step) {
    const call = backgroundCall(trial, step.from);
    const exchange = await trial.endOfTurn(call, call.sessionId);
    trial.exchanges.set(step.from, exchange);
    settle(trial, step, exchange);
  },
  cancel(trial, { session, expect_error }) {
    trial.connection.send({ method: "session/cancel", params: { sessionId: trial.saved.resolve(session) } });
    if (expect_error) throw new CaseFailure("session/cancel is a notification, so no error can come of it");
  },
  sleep: (trial, { ms }) => sleep(ms, undefined, { signal: trial.conditions.signal }),
  async request(trial, step) {
    settle(trial, step, await trial.ask(step.method, trial.saved.resolve(step.params)));
  },
  notify: (trial, { method, params }) => trial.connection.send({ method, params: trial.saved.resolve(params) }),
  async send_line(trial, step) {
    const call = { id: null, method: `the line ${step.line}`, start: trial.traffic.entries.length };
    trial.connection.sendLine(step.line);
    if (step.expect_error ?? step.allow_error ?? step.save_as)
      settle(trial, step, await trial.answerTo(call, trial.requestMs));
  },
  cancel_request(trial, { from }) {
    trial.connection.send({ method: "$/cancel_request", params: { requestId: backgroundCall(trial, from).id } });
  },
  await_update: (trial, step) =>
    trial.traffic.find(`update${describeFilter(trial, step)}`, 0, trial.turnMs, trial.updateTest(step)),
  async list_sessions(trial, step) {
    const cwd = trial.saved.resolve(step.cwd);
    let sessions: unknown[] = [];
    let cursor: unknown;
    for (let page = 0; page < MAX_PAGES; page++) {
      const result = resultOf(await trial.ask("session/list", { cwd, cursor }));
      const listed = at(result, "sessions");
      if (!Array.isArray(listed)) throw new CaseFailure(`session/list gave no list of sessions: ${show(result)}`);
      sessions = sessions.concat(listed);
      cursor = at(result, "nextCursor");
      if (cursor == null) return trial.saved.set(step.save_as, sessions);
    }
    throw new CaseFailure(`session/list still has a next cursor after ${MAX_PAGES} pages`);
  },
  choose_option(trial, { from, save_as }) {
    const idKey = trial.protocol === 1 ? "id" : "configId";
    const options = objectsIn(at(trial.saved.get(from), "configOptions"));
    const choices = options
      // A change of model is the likeliest to be slow, or to be stored as the user's default.
      .toSorted((a, b) => Number(a.category === "model") - Number(b.category === "model"))
      .flatMap((option) =>
        objectsIn(option.options)
          .flatMap((entry) => (entry.options ? objectsIn(entry.options) : [entry]))
          .filter(({ value }) => value !== option.currentValue)
          .map(({ value }) => ({ id: option[idKey], current: option.currentValue, other: value })),
      );
    if (!choices[0]) throw new CaseSkipped("the agent offers no config option with a choice of values");
    trial.saved.set(save_as, { ...choices[0], all: options.map((option) => ({ [idKey]: option[idKey] })) });
  },
  async restart(trial) {
    await trial.stop(trial.requestMs);
    await trial.start();
  },
  async close_stdin({ connection, requestMs }) {
    if (!(await connection.closeStdin(requestMs)))
      throw new CaseFailure(`the agent is still running ${requestMs} ms after the end of its stdin`);
  },
};

export async function runStep(trial: Trial, step: Step): Promise<void> {
  await STEPS[step.action](trial, step as never);
}

export function describeFilter(trial: Trial, { from, kinds, match }: UpdateFilter): string {
  return [
    kinds && ` of kind ${kinds.join(" or ")}`,
    match !== undefined && ` with ${show(trial.saved.resolve(match))}`,
    from !== undefined && ` during ${trial.exchanges.get(from)?.method} ("${from}")`,
  ]
    .filter(Boolean)
    .join("");
}

function sendPrompt({ saved, connection }: Trial, step: { session: unknown; prompt: unknown }) {
  const sessionId = saved.resolve(step.session);
  return {
    ...connection.request("session/prompt", { sessionId, prompt: saved.withDirectory(step.prompt) }),
    sessionId,
  };
}

function backgroundCall(trial: Trial, name: string) {
  const call = trial.background.get(name);
  if (!call) throw new CaseFailure(`the case has started no background prompt as "${name}"`);
  return call;
}

interface Expectation {
  save_as?: string;
  expect_error?: ErrorPattern;
  allow_error?: ErrorPattern;
}

/** Holds an answer to what the step expects, and saves it. Silence or an exit never counts as the expected error. */
function settle(trial: Trial, step: Expectation, exchange: Exchange, value = exchange.result): void {
  const { method, result, error } = exchange;
  const pattern = step.expect_error ?? step.allow_error;
  if (!pattern) resultOf(exchange);
  else if (error) requireError(exchange, pattern);
  else if (step.expect_error) throw new CaseFailure(`${method} should have failed, and gave ${show(result)}`);
  if (step.save_as === undefined) return;
  trial.saved.set(step.save_as, error ?? value);
  trial.exchanges.set(step.save_as, exchange);
}

function requireError({ method, error }: Exchange, { codes = [], message_any = [] }: ErrorPattern): void {
  const wrong = (wanted: string) => new CaseFailure(`${method} should fail with ${wanted}, not ${show(error)}`);
  if (codes.length > 0 && !codes.includes(error!.code)) throw wrong(`code ${codes.join(" or ")}`);
  const said = String(at(error, "message")).toLowerCase();
  if (message_any.length > 0 && !message_any.some((fragment) => said.includes(fragment.toLowerCase())))
    throw wrong(`a message that has ${message_any.map(show).join(" or ")}`);
}
