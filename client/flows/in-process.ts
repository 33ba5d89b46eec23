import { Callbacks, store } from "../../actors/flow/callbacks.ts";
import type { Code } from "../../actors/flow/code.ts";
import { FlowDriver, type FlowStore } from "../../actors/flow/driver.ts";
import { LOCAL_HOME, LocalHost } from "../../actors/local-host.ts";
import { splitCommandLine } from "../../model/command-line.ts";
import { AcpbusError, type Failure, usageError } from "../../model/errors.ts";
import type { LogRecord } from "../../model/events.ts";
import { DEFAULT_STEP_MS, flowKey } from "../../model/flow/commands.ts";
import { initialState } from "../../model/session.ts";
import { homeAt } from "../../transport/system/home.ts";
import { Nursery } from "../../transport/system/nursery.ts";
import { randomId } from "../../transport/system/random.ts";
import { currentUmask } from "../../transport/system/umask.ts";
import { addWorktree, dismissWorktree } from "../../transport/system/worktree.ts";
import { agentByCommand } from "../agents.ts";
import { perform } from "../request.ts";
import { reachChild } from "../parent.ts";
import { prepareWork } from "../work.ts";
import { AgentSteps, type FlowSession, type SessionSource } from "./agent-steps.ts";
import type { FlowRunnerOptions, FlowRunResult } from "./runner.ts";

export async function runInProcess(
  options: FlowRunnerOptions,
  flow: unknown,
  input: unknown,
  flowPath?: string,
): Promise<FlowRunResult> {
  const [home, nursery, host] = [homeAt(), new Nursery(randomId()), new LocalHost(reachChild)];
  const { cwd } = options.resolveAgent(undefined);
  let refusal: Failure | undefined;
  const order = {
    id: "run",
    legs: 0,
    kind: "start",
    flowPath,
    cwd,
    input: store(input),
    mode: options.permissionMode,
    isModeExplicit: true,
    stepMs: options.defaultNodeTimeoutMs ?? options.timeoutMs ?? DEFAULT_STEP_MS,
    caller: { env: (options.env ?? process.env) as Record<string, string>, umask: currentUmask() },
    redact: (text: string) => text,
    code: () => codeHere(new Callbacks(flow, flowPath, options.services)),
    agents: () => new AgentSteps(sessionsHere(options, host)),
  } as const;
  const orders = [order];
  const memory: FlowStore = {
    open: async () => [],
    async write(events) {
      refusal ??= events.find((event) => event.type === "flow.refused")?.error;
    },
    orders: async () => orders,
    remove: async () => void orders.pop(),
    async summarize() {},
  };
  const driver = new FlowDriver({
    key: flowKey(Date.now(), randomId(4)),
    store: memory,
    nursery,
    home,
    outputRoot: options.outputRoot ?? home.flowRuns,
  });
  try {
    const { failure = refusal ?? driver.run.ending?.error } = await driver.runAlone();
    if (failure) throw new AcpbusError(failure);
    return { runDir: driver.directory!.path, state: driver.directory!.projection() };
  } finally {
    await driver.dispose();
    await host.shutdown();
    nursery.close();
  }
}

/** A function here cannot be ended, so one that does not heed its signal is only left behind. */
function codeHere(callbacks: Callbacks): Code {
  return {
    load: async (purpose) => ({ ...(await callbacks.describe(purpose)), digest: "" }),
    tell: (event) => callbacks.tell(event),
    call: (call, options) =>
      new Promise((resolve, reject) => {
        const abort = () => reject(options.signal.reason);
        options.signal.throwIfAborted();
        options.signal.addEventListener("abort", abort);
        void callbacks
          .call(call, options)
          .then(resolve, reject)
          .finally(() => options.signal.removeEventListener("abort", abort));
      }),
    async close() {},
  };
}

function sessionsHere(options: FlowRunnerOptions, host: LocalHost): SessionSource {
  const { resolveAgent, authCredentials: auth, sessionOptions } = options;
  return {
    resolve(profile, on) {
      if (on !== undefined)
        throw usageError("FlowRunner has no farm.", "Run a flow that uses `on` with `acpbus flow run`.");
      const { agentName: name, agentCommand, agentArgv, cwd } = resolveAgent(profile);
      return { name, cwd, ...agentByCommand(agentArgv ?? splitCommandLine(agentCommand)) };
    },
    async open({ agent, cwd, name, worktree: wanted }, signal): Promise<FlowSession> {
      const id = randomId();
      const worktree = wanted ? await addWorktree(cwd, homeAt(), id) : undefined;
      const channel = host.open(
        initialState({
          id,
          home: LOCAL_HOME,
          agent: agent.key,
          cwd,
          name,
          worktree,
          options: sessionOptions,
          createdAt: Date.now(),
        }),
      );
      const records: LogRecord[] = [];
      channel.onRecord = (record) => records.push(record);
      const work = {
        ...(await prepareWork(agent, { ...options, auth, timeoutMs: undefined })),
        settings: { model: sessionOptions?.model },
      };
      await perform(channel, { kind: "configure", ...work }, { signal });
      return {
        channel,
        work,
        state: async () => channel.state,
        records: () => records,
        async close() {
          await perform(channel, { kind: "close" });
          return worktree ? dismissWorktree(worktree, { diff: true }) : {};
        },
      };
    },
  };
}
