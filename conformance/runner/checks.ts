import { isDeepStrictEqual } from "node:util";
import { type RpcMessage, textOf, updateOf } from "../../model/wire.ts";
import type { Check } from "../format.ts";
import { describeFilter } from "./steps.ts";
import { CaseFailure } from "./traffic.ts";
import type { Trial } from "./trial.ts";
import { at, matches, show } from "./values.ts";

/** What is wrong, if anything. */
type Problem = string | false | undefined;

type Checks = {
  [Type in Check["type"]]: (trial: Trial, check: Extract<Check, { type: Type }>) => Problem | Promise<Problem>;
};

const CHECKS: Checks = {
  initialize_protocol_version_number({ saved }) {
    const version = saved.get("initialize.protocolVersion");
    return typeof version !== "number" && `the protocol version is ${show(version)}, not a number`;
  },
  saved_non_empty_string({ saved }, { key }) {
    const value = saved.get(key);
    return !(typeof value === "string" && value.trim()) && `${key} is ${show(value)}, not a string with content`;
  },
  saved_error_present: ({ saved }, { key }) => saved.get(key) == null && `${key} holds no error`,
  saved_stop_reason_in({ saved }, { key, values }) {
    const reason = at(saved.get(key), "stopReason");
    return (
      !values.includes(reason as string) && `the stop reason of ${key} is ${show(reason)}, not ${values.join(" or ")}`
    );
  },
  saved_matches({ saved }, { key, match }) {
    const [value, pattern] = [saved.get(key), saved.resolve(match)];
    return !matches(value, pattern) && `${key} should match ${show(pattern)}, and is ${show(value)}`;
  },
  saved_differs({ saved }, { key, value }) {
    const same = isDeepStrictEqual(saved.get(key), saved.resolve(value));
    return same && `${key} should differ from ${show(value)}, and is also ${show(saved.get(key))}`;
  },
  updates_count_at_least(trial, check) {
    const { length } = trial.updates(check);
    return length < check.min && `${length} updates${describeFilter(trial, check)}, expected at least ${check.min}`;
  },
  updates_count_at_most(trial, check) {
    const { length } = trial.updates(check);
    return length > check.max && `${length} updates${describeFilter(trial, check)}, expected at most ${check.max}`;
  },
  updates_all_session(trial, check) {
    const session = trial.saved.resolve(check.session);
    const stray = trial.updates(check).find((message) => at(message, "params.sessionId") !== session);
    return stray && `an update names session ${show(at(stray, "params.sessionId"))}, not ${show(session)}`;
  },
  updates_text_includes(trial, check) {
    const texts = trial.updates(check).map(textOfUpdate);
    // Where the kinds are named, their chunks are one text, however the agent cut it.
    const found = (check.kinds ? [texts.join("")] : texts).some((text) =>
      text.toLowerCase().includes(check.text.toLowerCase()),
    );
    return !found && `no update${describeFilter(trial, check)} says ${show(check.text)}`;
  },
  updates_session_update_includes(trial, check) {
    const seen = new Set<string>(trial.updates(check).map((message) => updateOf(message)!.sessionUpdate));
    const missing = check.values.filter((kind) => !seen.has(kind));
    return missing.length > 0 && `no ${missing.join(" or ")} update${describeFilter(trial, check)}`;
  },
  filesystem_operation({ client, saved }, { method, session, path, content, outcome }) {
    const wanted = { method: `fs/${method}`, sessionId: saved.resolve(session), path: client.locate(path) };
    const calls = client.fileCalls.filter((call) =>
      matches(call, content === undefined ? wanted : { ...wanted, content }),
    );
    if (calls.length === 0)
      return `the agent made no fs/${method} call for ${path}${content === undefined ? "" : ` with ${show(content)}`}`;
    const ended = calls.some(({ result, error }) =>
      outcome.type === "error"
        ? error?.code === outcome.code
        : !error && textOf({ text: at(result, "content") }).includes(outcome.content_includes ?? ""),
    );
    return !ended && `fs/${method} of ${path} did not end as ${show(outcome)}`;
  },
  file_includes({ client }, { path, text }) {
    return !client.contentOf(client.locate(path) ?? "")?.includes(text) && `${path} does not hold ${show(text)}`;
  },
  client_refused: ({ client }) => !client.hasRefused && "the agent asked for nothing that the client could refuse",
  one_response_each({ traffic }) {
    const open = new Set(
      traffic.messages("client").flatMap(({ id, method }) => (method && id !== undefined ? [id] : [])),
    );
    const stray = traffic.messages("agent").find(({ id, method }) => method === undefined && !open.delete(id!));
    return stray && `a response answers no open request: ${show(stray)}`;
  },
  stdout_clean({ traffic }) {
    const noise = traffic.entries.find(({ from, message }) => from === "agent" && message?.jsonrpc !== "2.0");
    return noise && `stdout has a line that is not JSON-RPC 2.0: ${noise.line}`;
  },
  async frames_valid({ traffic, protocol }) {
    const problemWith = await (await import("./schema.ts")).validatorFor(protocol);
    const methods = new Map(traffic.messages("client").flatMap(({ id, method }) => (method ? [[id, method]] : [])));
    const problems = new Set(
      traffic.messages("agent").flatMap((frame) => problemWith(frame, methods.get(frame.id)) ?? []),
    );
    return [...problems].join("; ");
  },
};

export async function runCheck(trial: Trial, check: Check): Promise<void> {
  const problem = await CHECKS[check.type](trial, check as never);
  if (problem) throw new CaseFailure(problem);
}

/** A chunk has one block, and a whole message of v2 a list of them. */
const textOfUpdate = (message: RpcMessage): string => [at(updateOf(message), "content")].flat().map(textOf).join("");
