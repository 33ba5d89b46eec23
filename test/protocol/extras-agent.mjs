// A v1 agent for what the demo agent does not do. What it notes, it appends to the file "noted" in its directory.
//
//   Logins     "key" through `authenticate`, "browser" with a link, and "tty" by running it with --login
//   Its list   45 sessions, 20 a page; with --looping, every page leads to the same one
//   Prompts    "hold" waits for a steer or a cancel, and "hang" for ever. Any other gets its own `_meta` back
//   Steering   is declined: by an error if its text is "error", and otherwise with that text as the outcome
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { notifyUpdate, request, RpcError, serve, textChunk } from "../fixtures/agent-wire.mjs";

if (process.argv.includes("--login")) {
  writeFileSync("login", `${process.env.LOGIN_AS} on ${process.stdin.isTTY ? "a terminal" : "a pipe"}`);
  process.exit(0);
}

const note = (text) => appendFileSync("noted", `${text}\n`);
let release;

serve({
  initialize: ({ clientCapabilities }) => ({
    protocolVersion: 1,
    agentInfo: { name: "extras", version: "1.0.0" },
    agentCapabilities: { sessionCapabilities: { list: {} }, auth: { logout: {}, status: {} } },
    authMethods: [
      { id: "key", name: "Key" },
      { id: "browser", name: "Browser" },
      ...(clientCapabilities.auth?.terminal
        ? [{ type: "terminal", id: "tty", name: "Terminal", args: ["--login"], env: { LOGIN_AS: "tty" } }]
        : []),
    ],
    _meta: { steering: { supported: true } },
  }),
  async authenticate({ methodId }) {
    const link = { requestId: 0, mode: "url", elicitationId: "1", message: "Visit", url: "https://login.invalid/code" };
    if (methodId === "browser" && (await request("elicitation/create", link)).result?.action !== "accept")
      throw new RpcError(-32000, "Nobody followed the link");
    writeFileSync("login", methodId);
    return {};
  },
  logout: () => (rmSync("login"), {}),
  "auth/status": () =>
    existsSync("login")
      ? { state: "authenticated", accounts: [{ label: readFileSync("login", "utf8") }] }
      : { state: "unauthenticated" },
  "session/list": ({ cursor = "0" }) => {
    const [from, all] = [
      Number(cursor),
      Array.from({ length: 45 }, (_, index) => ({ sessionId: `s${index}`, cwd: "/" })),
    ];
    const next = process.argv.includes("--looping") ? 20 : from + 20;
    return { sessions: all.slice(from, from + 20), nextCursor: next < all.length ? String(next) : null };
  },
  "session/new": () => ({ sessionId: "only" }),
  async "session/prompt"({ sessionId, prompt: [{ text }], _meta }) {
    note(`prompt ${text}`);
    if (text === "hang") await new Promise(() => {});
    if (text === "hold") await new Promise((resolve) => (release = resolve));
    notifyUpdate(sessionId, { ...textChunk(text), _meta });
    return { stopReason: "end_turn", _meta };
  },
  "session/cancel": () => release?.(),
  "_session/steering": ({ prompt: [{ text }] }) => {
    note(`steer ${text}`);
    setImmediate(release);
    if (text === "error") throw new RpcError(-32603, "Not now");
    return { outcome: text };
  },
  "$/cancel_request": ({ requestId }) => note(`withdrawn ${requestId}`),
});
process.stdin.on("end", () => process.exit(0));
