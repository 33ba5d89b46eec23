// The files of a run's directory, in acpx's formats.
import { isoTime } from "../time.ts";
import { type FlowEvent, jsonOf, type Stored } from "./events.ts";
import { type Graph, type Node, nodeTypeOf } from "./graph.ts";
import type { Run } from "./run.ts";
import type { FlowSessionBinding } from "./state.ts";

export interface Artifact {
  path: string;
  mediaType: string;
  bytes: number;
  sha256: string;
}

type Fields = Record<string, unknown>;

const INLINE_CHARS = 200;

export const sessionPaths = ({ bundleId }: FlowSessionBinding) => ({
  bindingPath: `sessions/${bundleId}/binding.json`,
  recordPath: `sessions/${bundleId}/record.json`,
  eventsPath: `sessions/${bundleId}/events.ndjson`,
});

export function manifestOf({ state, bindings }: Run) {
  const { runId, flowName, runTitle, flowPath, startedAt, finishedAt, status } = state;
  return {
    schema: "acpx.flow-run-bundle.v1",
    runId,
    flowName,
    runTitle,
    flowPath,
    startedAt,
    finishedAt,
    status,
    traceSchema: "acpx.flow-trace-event.v1",
    paths: {
      flow: "flow.json",
      trace: "trace.ndjson",
      runProjection: "projections/run.json",
      liveProjection: "projections/live.json",
      stepsProjection: "projections/steps.json",
      sessionsDir: "sessions",
      artifactsDir: "artifacts",
    },
    sessions: [...bindings.values()].map((binding) => ({
      id: binding.bundleId,
      handle: binding.handle,
      ...sessionPaths(binding),
    })),
  };
}

export const snapshotOf = ({ state, version }: Run) => ({
  schema: "acpx.flow-definition-snapshot.v1",
  name: state.flowName,
  run: state.runTitle && { hasTitle: true },
  ...graphSnapshot(version.graph),
});

const mapValues = <T>(record: Record<string, T>, change: (value: T) => unknown) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));

const graphSnapshot = ({ startAt, nodes, edges }: Graph): Fields => ({
  startAt,
  nodes: mapValues(nodes, nodeSnapshot),
  edges: edges.map(({ when, chosen: _chosen, ...edge }) => ({ ...edge, hasCondition: when ? true : undefined })),
});

function nodeSnapshot(node: Node): Fields {
  const {
    kind,
    calls,
    timeoutMs,
    heartbeatMs,
    statusDetail,
    retry,
    on,
    worktree,
    agent,
    session = {},
    cwd,
    summary,
    branches,
    concurrency,
    onFailure,
  } = node;
  const [hasRun, hasParse] = [calls.includes("run"), calls.includes("parse")];
  const where = calls.includes("cwd")
    ? { mode: "dynamic" }
    : cwd
      ? { mode: "static", value: cwd }
      : { mode: "default" };
  const own = {
    agent: { profile: agent, session, cwd: where, hasPrompt: true, hasParse },
    compute: { hasRun },
    checkpoint: { summary, hasRun },
    function: { actionExecution: "function", hasRun, hasExec: false, hasParse },
    shell: { actionExecution: "shell", hasRun, hasExec: true, hasParse },
    parallel: {},
    map: {},
  }[kind];
  return {
    nodeType: nodeTypeOf(node),
    timeoutMs,
    heartbeatMs,
    statusDetail,
    ...own,
    retry,
    on,
    worktree,
    concurrency,
    onFailure,
    branches: branches && mapValues(branches, graphSnapshot),
  };
}

/** Turns a run's events into the lines of `trace.ndjson`, and gathers each attempt's own `trace`. */
export class Trace {
  /** The run's turns. */
  readonly requests = new Set<string>();
  private readonly runId: string;
  private readonly save: (content: string, extension: "txt" | "json") => Artifact;
  private readonly attempts = new Map<string, { nodeId: string; nodeType: string; at: number; trace: Fields }>();
  private readonly sessions = new Map<string, { entries: number; messages: number }>();
  private seq = 0;

  constructor(runId: string, save: Trace["save"]) {
    this.runId = runId;
    this.save = save;
  }

  of(attemptId: string): Fields | undefined {
    const { trace = {} } = this.attempts.get(attemptId) ?? {};
    return Object.keys(trace).length > 0 ? trace : undefined;
  }

  linesOf(event: FlowEvent): Fields[] {
    if (event.type === "step.started") this.attempts.set(event.attemptId, { ...event, trace: {} });
    const attemptId = "attemptId" in event ? event.attemptId : undefined;
    const { nodeId, nodeType, at: began = 0, trace = {} } = this.attempts.get(attemptId ?? "") ?? {};
    const lines: Fields[] = [];
    const add = (scope: string, type: string, payload: Fields, more?: Fields) =>
      lines.push({
        seq: ++this.seq,
        at: isoTime(event.at),
        runId: this.runId,
        scope,
        type,
        nodeId,
        attemptId,
        ...more,
        payload,
      });
    const keep = (content: string, extension: "txt" | "json" = "txt") => {
      const artifact = this.save(content, extension);
      add("artifact", "artifact_written", { artifact }, { artifact });
      return artifact;
    };
    const asJson = (value: unknown) => `${JSON.stringify(value, null, 2)}\n`;
    const outputOf = (stored: Stored = {}) => {
      const output = jsonOf(stored);
      if (output === undefined) return {};
      const text = typeof output === "string" ? output : undefined;
      if (stored.json!.length <= INLINE_CHARS && !text?.includes("\n")) return { outputInline: output };
      return { outputArtifact: text === undefined ? keep(asJson(output), "json") : keep(text) };
    };

    if (event.type === "flow.started") {
      const { flowName, runTitle, flowPath, input } = event.spec;
      add("run", "run_started", {
        flowName,
        runTitle,
        flowPath,
        inputArtifact: this.save(asJson(jsonOf(input) ?? null), "json"),
      });
    } else if (event.type === "flow.resumed") add("run", "run_resumed", outputOf(event.answer));
    else if (event.type === "flow.ended" && event.status !== "waiting")
      add("run", event.error ? "run_failed" : "run_completed", { status: event.status, error: event.error?.message });
    else if (event.type === "step.started")
      add("node", "node_started", { nodeType, timeoutMs: event.timeoutMs, statusDetail: event.statusDetail });
    else if (event.type === "step.acting")
      add("action", "action_prepared", {
        action: (trace.action = { actionType: event.command ? "shell" : "function", ...event.command }),
      });
    else if (event.type === "step.acted") {
      const { stdout, stderr, combinedOutput: _combined, ...action } = event.result;
      Object.assign(trace, {
        action: { actionType: "shell", ...action },
        stdoutArtifact: keep(stdout),
        stderrArtifact: keep(stderr),
      });
      add("action", "action_completed", { ...trace });
    } else if (event.type === "step.prompted") {
      const { bundleId: sessionId, handle } = event.binding;
      const promptArtifact = keep(event.prompt);
      this.requests.add(event.requestId);
      if (!this.sessions.has(sessionId)) {
        this.sessions.set(sessionId, { entries: 0, messages: 0 });
        const payload = { sessionId, handle, bindingArtifact: this.save(asJson(event.binding), "json") };
        add("session", "session_bound", payload, { nodeId: undefined, attemptId: undefined, sessionId });
      }
      add("acp", "acp_prompt_prepared", { sessionId, promptArtifact }, { sessionId });
      Object.assign(trace, { sessionId, promptArtifact: trace.promptArtifact ?? promptArtifact });
    } else if (event.type === "step.replied") {
      const sessionId = String(trace.sessionId);
      const { entries, messages } = this.sessions.get(sessionId)!;
      const after = { entries: entries + (event.text ? 2 : 1), messages: messages + event.messages };
      this.sessions.set(sessionId, after);
      const conversation = {
        sessionId,
        messageStart: entries,
        messageEnd: after.entries - 1,
        eventStartSeq: messages + 1,
        eventEndSeq: after.messages,
      };
      const parsed = { sessionId, conversation, rawResponseArtifact: keep(event.text.trim()) };
      add("acp", "acp_response_parsed", parsed, { sessionId });
      Object.assign(trace, parsed);
    } else if (event.type === "step.ended") {
      const { outcome, error, output } = event.ending;
      Object.assign(trace, outputOf(output));
      add("node", "node_outcome", {
        nodeType,
        outcome,
        durationMs: event.at - began,
        error: error?.message ?? null,
        ...trace,
      });
    }
    return lines;
  }
}
