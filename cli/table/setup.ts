import { type CommandSpec, from } from "./spec.ts";

const registry = () => import("../commands/agents-registry.ts");
const auth = () => import("../commands/auth.ts");
const config = () => import("../commands/config.ts");

export const SETUP_COMMANDS: Record<string, CommandSpec> = {
  "auth status": {
    agent: "added",
    summary: "Show whether the agent is logged in, and how it can be",
    load: from(auth, "status"),
  },
  "auth login": {
    args: "[method]",
    agent: "added",
    summary: "Log the agent in",
    examples: ["codex auth login api-key"],
    load: from(auth, "login"),
  },
  "auth logout": { agent: "added", summary: "Log the agent out", load: from(auth, "logout") },
  conformance: {
    args: "[agent]",
    flags: ["profile", "case", "cases-dir", "scripted", "permission-mode", "report", "junit", "transcripts", "list"],
    agent: "added",
    summary: "Test whether an agent speaks ACP",
    examples: ["conformance demo --profile all", "conformance --agent './my-agent --acp' --junit report.xml"],
    load: from(() => import("../commands/conformance.ts"), "conformance"),
  },
  "agents list": {
    agent: "none",
    summary: "Show which agents are installed, and how to get the rest",
    load: from(() => import("../commands/agents.ts"), "agents"),
  },
  "agents search": {
    args: "[words...]",
    flags: ["registry"],
    agent: "none",
    summary: "Search the ACP registry",
    load: from(registry, "search"),
  },
  "agents add": {
    args: "<id>",
    flags: ["registry", "as", "force"],
    agent: "none",
    summary: "Add an agent of the ACP registry to your config",
    load: from(registry, "add"),
  },
  doctor: {
    agent: "none",
    withoutConfig: true,
    summary: "Check the set-up, and say how to fix it",
    load: from(() => import("../commands/doctor.ts"), "doctor"),
  },
  completion: {
    args: "<bash|zsh|fish>",
    agent: "none",
    withoutConfig: true,
    summary: "Print a shell completion script",
    examples: ["completion bash >> ~/.bashrc"],
    load: from(() => import("../commands/completion.ts"), "completion"),
  },
  __complete: {
    args: "[words...]",
    agent: "none",
    hidden: true,
    withoutConfig: true,
    summary: "List completions",
    load: from(() => import("../commands/completion.ts"), "complete"),
  },
  "config show": { agent: "none", summary: "Print the config in effect", load: from(config, "show") },
  "config init": { agent: "none", summary: "Write a config file with the defaults", load: from(config, "init") },
  "config trust": {
    agent: "none",
    summary: "Trust this project's config file as it is now",
    load: from(config, "trust"),
  },
  "remote-agent": {
    withoutConfig: true,
    agent: "none",
    hidden: true,
    summary: "Carry ACP between stdio and a remote agent",
    load: from(() => import("../commands/remote-agent.ts"), "remoteAgent"),
  },
  "demo-agent": {
    withoutConfig: true,
    agent: "none",
    summary: "Serve the scripted demo agent on stdio, for any ACP client",
    load: async () => (await import("../../conformance/demo/agent.ts")).runDemoAgent,
  },
};
