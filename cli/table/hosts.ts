import { type CommandSpec, from } from "./spec.ts";

const supervisor = () => import("../commands/supervisor.ts");
const hub = () => import("../commands/farm-hub.ts");
const member = () => import("../commands/farm-member.ts");

export const HOST_COMMANDS: Record<string, CommandSpec> = {
  events: {
    flags: ["session", "host", "kind", "cursor", "durable", "forget", "exec"],
    agent: "added",
    summary: "Follow what happens in every session, as NDJSON",
    examples: ["events --kind turn_result", "events --durable notify --kind permission_asked --exec ./notify.sh"],
    load: from(() => import("../commands/events.ts"), "events"),
  },
  ui: {
    args: "[run-id-or-directory]",
    flags: ["port", "no-open", "read-only"],
    agent: "none",
    summary: "Open the dashboard: hosts, sessions, approvals and flow runs, live",
    examples: ["ui", "ui --no-open --read-only", "ui ~/.acpx/flows/runs/<run>"],
    load: from(() => import("../commands/ui.ts"), "ui"),
  },
  hosts: {
    agent: "none",
    summary: "List the farm's members with their offers and load",
    load: from(() => import("../commands/hosts.ts"), "hosts"),
  },
  "farm status": {
    agent: "none",
    hidden: true,
    summary: "The same as `hosts`",
    load: from(() => import("../commands/hosts.ts"), "hosts"),
  },
  "farm init": {
    flags: ["listen", "advertise", "name"],
    agent: "none",
    summary: "Open this host's bus to other hosts, over TLS",
    examples: ["farm init --listen 0.0.0.0:4222"],
    load: from(hub, "init"),
  },
  "farm invite": {
    flags: ["role"],
    agent: "none",
    summary: "On the hub: print an invite for one new member",
    examples: ["farm invite --role worker"],
    load: from(hub, "invite"),
  },
  "farm join": {
    args: "<invite>",
    flags: ["name"],
    agent: "none",
    summary: "Join a farm; - reads the invite from stdin",
    examples: ["farm join - --name build-1 < invite.txt"],
    load: from(member, "join"),
  },
  "farm revoke": {
    args: "<name>",
    agent: "none",
    summary: "On the hub: cut off a member, or withdraw an invite by its id",
    load: from(hub, "revoke"),
  },
  "farm leave": {
    flags: ["force"],
    agent: "none",
    summary: "Leave the farm, or on the hub close it",
    load: from(member, "leave"),
  },
  "supervisor status": {
    withoutConfig: true,
    agent: "none",
    summary: "Show whether the supervisor runs, and its actors",
    load: from(supervisor, "status"),
  },
  "supervisor start": {
    withoutConfig: true,
    agent: "none",
    summary: "Start the supervisor in the background",
    load: from(supervisor, "start"),
  },
  "supervisor run": {
    withoutConfig: true,
    flags: ["on-demand"],
    agent: "none",
    summary: "Run the supervisor in the foreground",
    load: from(() => import("../commands/supervisor-run.ts"), "run"),
  },
  "supervisor stop": {
    withoutConfig: true,
    agent: "none",
    summary: "Stop the supervisor, its agents and the bus",
    load: from(supervisor, "stop"),
  },
  "supervisor drain": {
    withoutConfig: true,
    agent: "none",
    summary: "Finish the running turns, hand pooled sessions over, and stop",
    load: from(supervisor, "drain"),
  },
  "supervisor metrics": {
    withoutConfig: true,
    agent: "none",
    summary: "Print the supervisor's Prometheus metrics",
    load: from(supervisor, "metrics"),
  },
  "supervisor logs": {
    withoutConfig: true,
    flags: ["tail"],
    agent: "none",
    summary: "Print the supervisor's log",
    load: from(supervisor, "logs"),
  },
  "supervisor reap": {
    withoutConfig: true,
    args: "<marker> [groups...]",
    agent: "none",
    hidden: true,
    summary: "End the processes that a dead supervisor left",
    load: from(() => import("../commands/supervisor-run.ts"), "reap"),
  },
};
