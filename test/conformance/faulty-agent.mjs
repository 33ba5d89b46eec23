// A small agent for versions 1 and 2 that passes every case, unless it is given one of the faults named in it.
// As a program: faulty-agent.mjs [fault]. It imports nothing but Node, so it starts quickly.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const refusal = (code, message = "Refused") => ({ code, message });
const text = (said) => ({ type: "text", text: said });

/** `stored` holds the sessions that outlast a restart. */
export function serve({ stdin, stdout, stderr, exit }, fault, stored = new Map()) {
  const has = (name) => fault === name;
  const active = new Map();
  const asked = new Map();
  const turns = new Map();
  let isV2 = false;

  const send = (message) => stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const update = ({ id }, sessionUpdate, fields) =>
    send({
      method: "session/update",
      params: { sessionId: has("wrong-session") ? "other" : id, update: { sessionUpdate, ...fields } },
    });
  const chunk = (session, role, said, messageId = "reply") =>
    update(session, `${role}_message_chunk`, { messageId, content: text(said) });
  const state = (session, name, stopReason) => update(session, "state_update", { state: name, stopReason });
  const ask = (method, params) =>
    new Promise((resolve) => {
      const id = randomUUID();
      asked.set(id, resolve);
      send({ id, method, params });
    });
  const options = (session) =>
    ["speed", "tone"].map((name) => ({
      [isV2 ? "configId" : "id"]: name,
      name,
      type: "select",
      currentValue: session[name] ?? "low",
      options: ["low", "high"].map((value) => ({ value, name: value })),
    }));

  function create(cwd, history = []) {
    const session = { id: has("empty-id") ? "" : randomUUID(), cwd, history, keys: new Map() };
    for (const map of [stored, active]) map.set(session.id, session);
    return session;
  }

  function find(id, among = active) {
    if (typeof id !== "string" && !has("any-session")) throw refusal(has("odd-code") ? 400 : -32602, "Invalid params");
    if (!among.has(id) && !has("any-session")) throw refusal(-32002, "Session not found");
    return among.get(id) ?? create("/");
  }

  function reopen(id, replays) {
    const session = find(id, stored);
    if (!has("reopens-nothing")) active.set(id, session);
    const replay = () => session.history.forEach(([role, said]) => chunk(session, role, said));
    if (has("replays-late")) setImmediate(replay);
    else if (replays || has("always-replays")) replay();
    if (isV2 && replays && !has("no-replay-marker")) update(session, "replay_complete");
    if (isV2 && !has("no-snapshot")) state(session, "idle");
    return {};
  }

  async function useFile(session, method, name, content) {
    if (has("pretends")) return name === "README.md" ? "permission denied" : "wrote";
    const { result, error } = await ask(method, { sessionId: session.id, path: join(session.cwd, name), content });
    if (error && has("writes-anyway")) writeFileSync(join(session.cwd, name), content);
    return error && !has("hides-refusal") ? error.message : (result?.content ?? `wrote ${name}`);
  }

  async function answer(session, words, signal) {
    const [verb, first, ...rest] = words.split(" ");
    if (verb === "echo") return words.slice(5);
    if (verb === "sleep") return sleep(Number(first), "slept", { signal }).catch(() => "");
    if (verb === "read") return useFile(session, "fs/read_text_file", first);
    if (verb === "write") return useFile(session, "fs/write_text_file", first, rest.join(" "));
    if (verb === "leak") {
      stderr.write(`using ${process.env[first]}\n`);
      throw refusal(-32603, `${process.env[first]} ${process.argv.slice(3)}`);
    }
    if (verb === "ask") {
      const choices = ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
      const params = { sessionId: session.id, toolCall: { toolCallId: "asked" }, options: choices };
      return (await ask("session/request_permission", params)).result.outcome.optionId;
    }
    if (verb !== "late-tool") return has("commands-only") ? Promise.reject(refusal(-32602)) : "unrecognized";
    setTimeout(() => {
      update(session, "tool_call", {
        toolCallId: "late",
        title: "Late",
        kind: has("bad-tool-kind") ? "magic" : "other",
      });
      if (!has("drops-late-update")) update(session, "tool_call_update", { toolCallId: "late", status: "completed" });
    }, Number(first));
    return "writing now";
  }

  async function runTurn(session, prompt, id) {
    const words = prompt[0].text;
    if (has("text-only") && prompt.length > 1) throw refusal(-32602);
    if (has("one-turn") && session.history.length > 0) throw refusal(-32603);
    if (has("needs-words") && words === "echo") throw refusal(-32603);
    if (!has("stays-cancelled") || !session.cancel) session.cancel = new AbortController();
    const { signal } = session.cancel;
    turns.set(id, session.cancel);
    const said = await answer(session, words, signal);
    if (said && !has("silent")) chunk(session, "agent", has("bad-chunk") ? 7 : said);
    if (has("custom-method")) send({ method: "vendor/hello" });
    if (has("custom-update")) update(session, "vendor_update");
    send({ method: "_vendor/hello" });
    session.history.push(["user", words], ["agent", said]);
    if (has("odd-stop-reason")) return "finished";
    return signal.aborted && !has("hides-cancel") ? "cancelled" : "end_turn";
  }

  function promptV2(session, { prompt, idempotencyKey: key }, id) {
    if (key === "" && !has("any-key")) throw refusal(-32602);
    if (key && session.keys.has(key) && !has("forgets-keys")) return { messageId: session.keys.get(key) };
    const messageId = randomUUID();
    session.keys.set(key, messageId);
    chunk(session, "user", prompt[0].text, has("other-echo-id") ? "other" : messageId);
    state(session, "running");
    session.work = runTurn(session, prompt, id).then((reason) => has("never-idle") || state(session, "idle", reason));
    return { messageId };
  }

  const methods = {
    initialize({ protocolVersion }) {
      if (has("v2-only") && protocolVersion === 1) throw refusal(-32022);
      isV2 = protocolVersion === 2 && !has("v1-only");
      const authMethods = has("needs-login") ? [{ [isV2 ? "methodId" : "id"]: "api-key", name: "Key" }] : [];
      const info = has("nameless") ? undefined : { name: "faulty", version: "1" };
      if (isV2) return { protocolVersion, info, authMethods, capabilities: { session: { fork: {} } } };
      const all = { loadSession: true, sessionCapabilities: { resume: {}, list: {}, fork: {}, close: {} } };
      return {
        protocolVersion: has("text-version") ? "1" : 1,
        authMethods,
        agentCapabilities: has("baseline") ? {} : all,
      };
    },
    authenticate() {
      fault = undefined;
      return {};
    },
    "auth/login": () => methods.authenticate(),
    "session/new"({ cwd }) {
      if (has("needs-login")) throw refusal(-32000, "Authentication required");
      if (typeof cwd !== "string" && has("crashes-on-bad-cwd")) return exit(3);
      if (typeof cwd !== "string" && !has("any-cwd")) throw refusal(-32602, "Invalid params");
      const session = create(cwd);
      return { sessionId: session.id, configOptions: has("baseline") ? [] : options(session) };
    },
    async "session/prompt"(params, id) {
      const session = find(params.sessionId);
      return isV2 ? promptV2(session, params, id) : { stopReason: await runTurn(session, params.prompt, id) };
    },
    "session/load": ({ sessionId }) => reopen(sessionId, true),
    "session/resume": ({ sessionId, replayFrom }) => reopen(sessionId, replayFrom),
    "session/list"({ cwd, cursor }) {
      // The first page is empty, so a client that does not follow the cursor sees nothing.
      if (!cursor || has("endless-pages")) return { sessions: [], nextCursor: "next" };
      const found = [...stored.values()].filter((each) => has("no-filter") || each.cwd === cwd);
      return { sessions: has("lists-nothing") ? [] : found.map((each) => ({ sessionId: each.id, cwd: each.cwd })) };
    },
    "session/fork"({ sessionId }) {
      const { cwd, history } = find(sessionId);
      if (has("fork-moves")) active.delete(sessionId);
      return { sessionId: has("fork-is-same") ? sessionId : create(cwd, [...history]).id };
    },
    async "session/close"({ sessionId }) {
      if (has("cannot-close")) throw refusal(-32601);
      const session = find(sessionId);
      if (has("close-comes-first")) return setImmediate(() => session.cancel.abort()) && {};
      session.cancel?.abort();
      await session.work;
      if (has("closes-all")) active.clear();
      if (!has("closes-nothing")) active.delete(sessionId);
      return {};
    },
    "session/set_config_option"({ sessionId, configId, value }) {
      const session = find(sessionId);
      if (!["speed", "tone"].includes(configId) && !has("any-option")) throw refusal(-32602);
      if (!has("ignores-option")) session[configId] = value;
      return { configOptions: options(session).slice(0, has("partial-options") ? 1 : 2) };
    },
  };

  function notified(method, params) {
    if (has("answers-notifications")) send({ id: null, error: refusal(-32601) });
    if (method === "session/cancel") active.get(params.sessionId)?.cancel?.abort();
    if (method !== "$/cancel_request") return;
    turns.get(params.requestId)?.abort();
    if (has("answers-twice")) send({ id: params.requestId, error: refusal(-32800) });
    if (has("cancel-is-a-crash")) send({ id: params.requestId, error: refusal(-32603) });
  }

  async function receive(line) {
    const message = JSON.parse(line);
    if (Array.isArray(message)) return has("ignores-batch") || send({ id: null, error: refusal(-32600) });
    const { id, method, params } = message;
    if (!method) return asked.get(id)(message);
    if (id === undefined) return notified(method, params);
    try {
      if (!methods[method]) throw refusal(has("odd-code") ? 400 : -32601);
      const result = await methods[method](params, id);
      if (result) send({ id, result });
    } catch (error) {
      send({ id, error });
    }
  }

  if (has("banner")) stdout.write("Welcome \x1b[2J<to> the agent\n");
  if (has("flood")) stdout.write("noise\n".repeat(100_001));
  const lines = createInterface({ input: stdin });
  if (!has("deaf")) lines.on("line", receive);
  lines.on("close", () => has("lingers") || has("deaf") || exit(0));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [fault] = process.argv.slice(2);
  if (fault === "deaf") {
    // As hard to end as an agent can be: it ignores SIGTERM, and has a child in a session of its own.
    process.on("SIGTERM", () => {});
    spawn("sleep", ["600"], { detached: true, stdio: "ignore" });
  }
  const { stdin, stdout, stderr } = process;
  serve({ stdin, stdout, stderr, exit: (code) => process.exit(code) }, fault);
}
