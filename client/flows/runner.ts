import { join } from "node:path";
import type { FlowRunState } from "../../model/flow/state.ts";
import type { Flow } from "../../model/flow/types.ts";
import type { PermissionMode } from "../../model/permissions.ts";
import type { SessionOptions } from "../../model/session.ts";
import { homeAt } from "../../transport/system/home.ts";
import type { WorkOptions } from "../options.ts";

export interface FlowRunnerOptions extends Omit<WorkOptions, "auth" | "timeoutMs"> {
  /** `profile` is absent for a step that names no agent. */
  resolveAgent(profile?: string): { agentName: string; agentCommand: string; agentArgv?: string[]; cwd: string };
  permissionMode: PermissionMode;
  authCredentials?: Record<string, string>;
  sessionOptions?: SessionOptions;
  /** Given to every function as `context.services`. */
  services?: Record<string, unknown>;
  /** The folder of the runs' directories. Default: `flowRunsBaseDir()`. */
  outputRoot?: string;
  defaultNodeTimeoutMs?: number;
  timeoutMs?: number;
}

export interface FlowRunResult {
  runDir: string;
  state: FlowRunState;
}

/** `home` is a user's home folder. */
export const flowRunsBaseDir = (home?: string): string => homeAt(home && join(home, ".acpbus")).flowRuns;

/** Runs a flow in this process, with no supervisor. Nothing is kept but the run's directory, so it cannot be resumed. */
export class FlowRunner {
  private readonly options: FlowRunnerOptions;

  constructor(options: FlowRunnerOptions) {
    this.options = options;
  }

  /** Rejects if the run fails. */
  async run(flow: Flow, input: unknown = {}, { flowPath }: { flowPath?: string } = {}): Promise<FlowRunResult> {
    return (await import("./in-process.ts")).runInProcess(this.options, flow, input, flowPath);
  }
}
