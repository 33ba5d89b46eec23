// Every deliberate difference from acpx. `play` runs on both tools and reports what it saw under each id; `differences`
// says what each tool must give. docs/migrating-from-acpx.md has a row for each id.
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { asking, filesUnder, parsed, puppetCommand, standIn } from "../features/support.ts";
import { jsonError, shellWords, succeeded } from "../support/sandbox.ts";
import { eventually, linkAcpx, ourEntry } from "./acpx.ts";

const differs = (acpx, acpbus) => ({ acpx, acpbus });
const code = async (running) => (await running).code;
const said = async (stage, line) => (await stage.sh(`--format quiet ${line}`)).stdout.trim();
const json = (stage, line) => parsed(stage.sh(`--format json ${line}`));

/** Presses Ctrl-C once the turn has begun, and gives how the command ended. */
async function interrupt(stage, verb) {
  const running = stage.sh(`${verb} 'mark $P/${verb}-began now ; until $P/gate'`);
  await stage.until(`${verb}-began`);
  running.child.kill("SIGINT");
  const { code: exit, signal } = await running;
  return exit ?? signal;
}

const flagsAndFiles = {
  about: "flags and files",
  differences: {
    "flag-position": differs(1, 0),
    "flag-errors": differs(1, 2),
    "json-strict-alone": differs("stdout", "stderr"),
    dates: differs(0, 2),
    "misspelt-keys": differs([0, 0], [1, 2]),
    "relaxed-json": differs(1, 0),
    "project-trust": differs(0, 1),
    "config-init": differs("approve-all", "approve-reads"),
    "queue-limit": differs(16, 10_000),
    "line-ends": differs("9", "8"),
    encodings: differs(0, 2),
  },
  async play(stage) {
    stage.write("typo/.acpxrc.json", '{"defaultPermission": "deny-all"}');
    stage.write("commented/.acpxrc.json", '{"ttl": 5, /* seconds */}');
    stage.write("cloned/.acpxrc.json", '{"defaultPermissions": "approve-all"}');
    stage.write("windows.txt", "size\r\nabc");
    stage.write("latin1.txt", Buffer.from("echo café", "latin1"));
    const seen = {
      "flag-position": await code(stage.sh("status --format json")),
      "flag-errors": await code(stage.sh("status --nonsense")),
      "json-strict-alone": (await stage.sh("--json-strict status")).stdout ? "stdout" : "stderr",
      dates: await code(stage.sh("sessions prune --before 01/02/2020")),
      "misspelt-keys": [
        await code(stage.sh("--cwd typo status")),
        await code(stage.sh(`--policy '{"autoDenny":["edit"]}' exec hi`)),
      ],
      "relaxed-json": await code(stage.sh("--cwd commented status")),
      "project-trust": await code(stage.sh("--cwd cloned exec 'ask edit'")),
      "line-ends": await said(stage, "exec -f windows.txt"),
      encodings: await code(stage.sh("exec -f latin1.txt")),
    };
    rmSync(join(stage.home, ".acpx/config.json"));
    await succeeded(stage.sh("config init"));
    const { defaultPermissions, queueMaxDepth } = await json(stage, "config show");
    return { ...seen, "config-init": defaultPermissions, "queue-limit": queueMaxDepth };
  },
};

const oneShots = {
  about: "one-shot turns",
  differences: {
    prefix: differs("[acpx]", "[acpbus]"),
    "client-name": differs("windsurf", "acpbus"),
    "client-capabilities": differs(false, true),
    "mcp-transports": differs(true, false),
    "control-characters": differs(true, false),
    "policy-reach": differs(true, false),
    "no-allow-option": differs("selected", "cancelled"),
    "missing-file": differs(4, 1),
    "gemini-new-file": differs(false, true),
    "model-errors": differs(0, 1),
    "asking-modes": differs(0, 5),
    "reads-outside": differs("allow_once", "reject_once"),
    "crash-message": differs(false, true),
  },
  async play(stage) {
    standIn(stage, "devin");
    standIn(stage, "gemini", '[ "$1" != --version ] || exec echo 0.72.0');
    const devin = await stage.sh("--format quiet devin exec 'params initialize'");
    await stage.sh(`--approve-all --policy '{"defaultAction":"deny"}' exec 'write $P/written x'`);
    const onlyRejection = ["--agent", shellWords(puppetCommand), "exec", asking({}, { no: "reject_once" })];
    const pi = ["--agent", `${stage.agent} --name pi-acp`, "exec"];
    stage.write("http.json", '{"mcpServers": [{"type": "http", "name": "docs", "url": "http://localhost/mcp"}]}');
    const opened = await said(
      stage,
      `--mcp-config http.json --agent ${shellWords([shellWords(puppetCommand)])} exec hi`,
    );
    const crash = await stage.sh("exec crash");
    return {
      prefix: devin.stderr.split(" ")[0],
      "client-name": JSON.parse(devin.stdout).clientInfo.name,
      "client-capabilities": "subagents" in JSON.parse(devin.stdout).clientCapabilities,
      "mcp-transports": JSON.parse(opened).calls[0].mcpServers.length > 0,
      "control-characters": (await stage.sh("exec escapes")).stdout.includes("\x1b"),
      "policy-reach": existsSync(stage.path("written")),
      "no-allow-option": JSON.parse(await said(stage, `--approve-all ${shellWords(onlyRejection)}`)).outcome.outcome,
      "missing-file": await code(stage.sh("exec 'read $P/missing'")),
      "gemini-new-file": (await code(stage.sh("gemini exec 'read $P/missing'"))) === 0,
      "model-errors": await code(stage.acpbus(["--approve-all", ...pi, "stop end_turn"])),
      "asking-modes": await code(stage.acpbus([...pi, "echo hi"])),
      "reads-outside": await said(stage, "exec 'ask read $P/../elsewhere.txt'"),
      "crash-message": /exit=9|disconnected/.test(crash.stdout + crash.stderr),
    };
  },
};

const liveSession = {
  about: "a live session",
  differences: {
    "record-ids": differs(true, false),
    "warm-start": differs("idle", "running"),
    "added-keys": differs(undefined, 0),
    "denials-per-turn": differs(5, 0),
    environment: differs(["(unset)", 1], ["second", 0]),
    "capabilities-per-turn": differs("alpha", ""),
    "late-output": differs(true, false),
    "live-export": differs(2, 0),
    history: differs({ whole: false, times: "one" }, { whole: true, times: "several" }),
    "usage-totals": differs([15, null], [expect.toSatisfy((total) => total > 15), 15]),
    "state-folder": differs(true, false),
    "session-flag": differs("closed", "open"),
    "prune-history": differs("kept", "deleted"),
  },
  async play(stage) {
    stage.write("a.txt", "alpha");
    stage.write("mcp.json", '{"mcpServers": [{"name": "files", "command": "files-server"}]}');
    const { acpxRecordId, acpxSessionId } = await json(stage, "sessions new");
    const seen = { "record-ids": acpxRecordId === acpxSessionId, "warm-start": await said(stage, "status") };
    const { requestId } = await json(stage, "prompt --no-wait 'ask edit ; big 9000'");
    const harmless = await stage.sh("COLOUR=second --format quiet prompt 'env COLOUR'");
    seen["denials-per-turn"] = harmless.code;
    seen["late-output"] = (await stage.sh("prompt 'echo early ; after-response late'")).stdout.includes("late");
    seen["capabilities-per-turn"] = await said(stage, "--no-fs prompt 'read $P/a.txt'");
    seen.environment = [harmless.stdout.trim(), await code(stage.sh("--mcp-config mcp.json prompt hi"))];
    seen["added-keys"] = (await json(stage, "status")).queueDepth;
    seen["live-export"] = await code(stage.sh("sessions export --output out.json"));
    const { entries } = await json(stage, "sessions read");
    seen.history = {
      whole: entries.some(({ textPreview }) => textPreview.length >= 9000),
      times: new Set(entries.map(({ timestamp }) => timestamp)).size > 1 ? "several" : "one",
    };
    const [compared] = await json(stage, "compare fx hi");
    await stage.sh("fx -s other sessions close");
    const record = await json(stage, "sessions show");
    seen["usage-totals"] = [record.cumulative_token_usage.total_tokens, compared.total_tokens];
    seen["session-flag"] = record.closed ? "closed" : "open";
    seen["state-folder"] = existsSync(join(stage.home, ".acpx/sessions", `${acpxRecordId}.json`));
    if (!record.closed) await succeeded(stage.sh("sessions close"));
    await succeeded(stage.sh("sessions prune"));
    const kept =
      stage.tool === "acpx"
        ? Object.values(filesUnder(stage.home)).some((content) => content.includes(requestId))
        : (await code(stage.wait(requestId))) !== 4;
    return { ...seen, "prune-history": kept ? "kept" : "deleted" };
  },
};

const waiting = {
  about: "interrupts and time-outs",
  differences: {
    "ctrl-c": differs({ exec: 0, turn: "runs on" }, { exec: 130, turn: "cancelled" }),
    "timeout-in-queue": differs(["ran"], []),
    "detail-codes": differs(
      { timeout: "QUEUE_RUNTIME_PROMPT_FAILED", model: undefined },
      { timeout: undefined, model: "MODEL_UNSUPPORTED" },
    ),
  },
  async play(stage) {
    const exec = await interrupt(stage, "exec");
    await succeeded(stage.sh("sessions new"));
    await interrupt(stage, "prompt");
    const { cancelled } = await json(stage, "cancel");
    await succeeded(stage.sh("prompt --no-wait 'until $P/way-clear'"));
    const queued = stage.sh("--timeout 3 prompt 'mark $P/ledger ran'");
    // acpx gives no sign that a time-out has passed in its queue.
    await (stage.tool === "acpx" ? sleep(4000) : queued);
    stage.open("way-clear");
    await queued;
    const detail = async (line) => jsonError(await stage.sh(`--format json ${line}`)).data.detailCode;
    return {
      "ctrl-c": { exec, turn: cancelled ? "runs on" : "cancelled" },
      "timeout-in-queue": stage.ledger(),
      "detail-codes": {
        timeout: await detail("--timeout 0.5 prompt 'until $P/gate'"),
        model: await detail("--model huge exec hi"),
      },
    };
  },
};

const restarts = {
  about: "a restarted agent",
  differences: {
    "saved-mode": differs("default/small", "plan/small"),
    "lost-conversation": differs(0, 4),
    "terminal-questions": differs("reject_once", "allow_once"),
  },
  async play(stage) {
    stage.configure({ ttl: 0.1 });
    const retired = () => eventually(() => stage.pids("agent").length === 0);
    await succeeded(stage.sh("sessions new"));
    await succeeded(stage.sh("set-mode plan"));
    await retired();
    const line = `exec ${shellWords(stage.command)} --format quiet prompt 'settings ; ask edit'`;
    const terminal = stage.spawn(["script", "-qec", line, "/dev/null"], { input: null });
    terminal.child.stdin.write("y\n");
    const { stdout } = await terminal;
    await retired();
    rmSync(stage.env.FIXTURE_STATE, { recursive: true });
    return {
      "saved-mode": /\w+\/small/.exec(stdout)?.[0],
      "terminal-questions": /(allow|reject)_once/.exec(stdout)?.[0],
      "lost-conversation": await code(stage.sh("prompt recall")),
    };
  },
};

const library = {
  about: "the library",
  differences: {
    adapters: differs("@agentclientprotocol/codex-acp@^1.1.5", expect.stringMatching(/codex-acp@\d+\.\d+\.\d+$/)),
    elicitation: differs(true, false),
    "runtime-env": differs(true, false),
    "runtime-errors": differs("AgentSpawnError", "ACP_SESSION_INIT_FAILED"),
    "runtime-discard": differs("ACP_BACKEND_UNSUPPORTED_CONTROL", "discarded"),
  },
  async play(stage) {
    const [node, entry] =
      stage.tool === "acpx" ? [linkAcpx(stage), "acpx/runtime"] : [process.execPath, ourEntry("runtime")];
    const script = `import * as library from ${JSON.stringify(entry)};
      const agentRegistry = library.createAgentRegistry({ overrides: { mine: ${JSON.stringify(stage.agentCommand)} } });
      const sessionStore = library.createFileSessionStore({ stateDir: "store" });
      const options = { cwd: process.cwd(), permissionMode: "deny-all", elicitationModes: ["form"] };
      const runtime = library.createAcpRuntime({ ...options, agentRegistry, sessionStore });
      const ensure = (agent, sessionOptions) =>
        runtime.ensureSession({ sessionKey: agent, agent, mode: "persistent", sessionOptions });
      const handle = await ensure("mine", { env: { TOKEN: "sesame" } });
      let elicited = false;
      const onElicitation = async () => ((elicited = true), { action: "decline" });
      const form = { mode: "form", message: "Who?", requestedSchema: { type: "object", properties: {} } };
      const text = "call elicitation/create " + JSON.stringify(form);
      await runtime.startTurn({ handle, text, mode: "prompt", requestId: "1", onElicitation }).result;
      const failure = (error) => error.code ?? error.name;
      console.log(JSON.stringify({
        adapters: agentRegistry.resolve("codex").at(-1),
        elicitation: elicited,
        "runtime-env": JSON.stringify(await sessionStore.load("mine")).includes("sesame"),
        "runtime-errors": await ensure("./missing").catch(failure),
        "runtime-discard": await runtime
          .close({ handle, reason: "done", discardPersistentState: true })
          .then(() => "discarded", failure),
      }));
      await runtime.shutdown();`;
    return parsed(stage.spawn([node, stage.write("host.mjs", script)]));
  },
};

export const PROBES = [waiting, liveSession, flagsAndFiles, oneShots, restarts, library];

/** What `client-capabilities` allows in the shared script. */
export const ADDED_CAPABILITIES = /^\.params\.clientCapabilities\.(elicitation|session|subagents)\b/;

/** What `added-keys` allows in the shared script: the keys that only acpbus prints, by command. */
export const ADDED_KEYS = {
  compare: /^\[\]\.cost$/,
  status: /^\.(state|queueDepth|agentPid|usage|mode)\b/,
  sessions: /\.acpx\.current_mode_id$/,
};
