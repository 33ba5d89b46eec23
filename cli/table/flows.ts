import { type CommandSpec, from } from "./spec.ts";

const flowRun = () => import("../commands/flow-run.ts");
const flowRuns = () => import("../commands/flow-runs.ts");
const flowFiles = () => import("../commands/flow-check.ts");

export const FLOW_COMMANDS: Record<string, CommandSpec> = {
  "flow list": { agent: "none", summary: "List this host's flow runs", load: from(flowRuns, "list") },
  "flow run": {
    args: "<file>",
    flags: ["input-json", "input-file", "default-agent", "no-wait"],
    agent: "none",
    summary: "Run a flow",
    examples: [`flow run triage.flow.ts --input-json '{"ticket":"It crashes"}'`],
    load: from(flowRun, "run"),
  },
  "flow resume": {
    args: "<runId>",
    flags: ["input-json", "input-file", "default-agent", "no-wait", "force"],
    agent: "none",
    summary: "Go on with a run that waits, failed or was cut off, or attach to one that is going",
    load: from(flowRun, "resume"),
  },
  "flow show": {
    args: "<runId>",
    agent: "none",
    summary: "Show a run's steps, usage and outputs",
    load: from(flowRuns, "show"),
  },
  "flow watch": {
    args: "<runId>",
    agent: "none",
    summary: "Replay a run's steps, follow it to its end, and exit with its code",
    load: from(flowRuns, "watch"),
  },
  "flow cancel": { args: "<runId>", agent: "none", summary: "Cancel a run", load: from(flowRuns, "cancel") },
  "flow prune": {
    flags: ["dry-run", "older-than"],
    agent: "none",
    summary: "Delete completed and cancelled runs",
    load: from(flowRuns, "prune"),
  },
  "flow check": {
    args: "<file>",
    agent: "none",
    summary: "Find unknown and unreachable steps and missing cases",
    load: from(flowFiles, "check"),
  },
  "flow graph": {
    args: "<file>",
    agent: "none",
    summary: "Print a flow as a Mermaid chart",
    load: from(flowFiles, "graph"),
  },
};
