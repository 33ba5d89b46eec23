import { type CommandSpec, from } from "./spec.ts";

const sessions = () => import("../commands/sessions.ts");
const history = () => import("../commands/sessions-history.ts");
const archives = () => import("../commands/sessions-archive.ts");
const edits = () => import("../commands/sessions-edit.ts");

export const SESSION_COMMANDS: Record<string, CommandSpec> = {
  "sessions list": {
    flags: ["local", "cursor", "filter-cwd", "all"],
    summary: "List the agent's sessions",
    load: from(() => import("../commands/sessions-list.ts"), "list"),
  },
  "sessions new": {
    flags: ["session", "resume-session", "worktree", "add-dir"],
    summary: "Start a session, closing the one that it replaces",
    examples: ["codex sessions new", "claude --model opus sessions new --name review"],
    load: from(sessions, "create"),
  },
  "sessions ensure": {
    flags: ["session", "resume-session", "add-dir"],
    summary: "Start a session unless there is one",
    load: from(sessions, "ensure"),
  },
  "sessions close": {
    args: "[name]",
    flags: ["session"],
    summary: "Close a session, cancelling its queue",
    load: from(sessions, "close"),
  },
  "sessions fork": {
    args: "[session] [new-name]",
    flags: ["session", "name"],
    summary: "Start a named session from a copy of this one's conversation",
    examples: ["codex sessions fork plan-b", "codex sessions fork -s review --name second-opinion"],
    load: from(edits, "fork"),
  },
  "sessions handoff": {
    args: "[session] [agent]",
    flags: ["session", "name", "to", "to-host", "to-cwd"],
    summary: "Continue a conversation with another agent or host, from its transcript",
    examples: ["codex sessions handoff review --to claude"],
    load: from(() => import("../commands/sessions-handoff.ts"), "handoff"),
  },
  "sessions rename": {
    args: "[session] [new-name]",
    flags: ["session", "name"],
    summary: "Give a session another name, and the agent's conversation that title",
    load: from(edits, "rename"),
  },
  "sessions delete": {
    args: "[name-or-id]",
    flags: ["session", "local"],
    summary: "Delete a session, here and in the agent",
    load: from(edits, "remove"),
  },
  "sessions show": {
    args: "[name]",
    flags: ["session"],
    summary: "Show a session's record",
    load: from(history, "show"),
  },
  "sessions history": {
    args: "[name]",
    flags: ["session", "limit"],
    summary: "Show the last 20 entries of the conversation",
    load: from(history, "history"),
  },
  "sessions read": {
    args: "[name]",
    flags: ["session", "tail"],
    summary: "Show the whole conversation",
    load: from(history, "read"),
  },
  "sessions watch": {
    args: "[name]",
    flags: ["session", "cursor"],
    summary: "Replay a session's events, then follow them",
    examples: ["--format json codex sessions watch -s review"],
    load: from(() => import("../commands/sessions-watch.ts"), "watch"),
  },
  "sessions export": {
    args: "[name]",
    flags: ["session", "output"],
    summary: "Write a session to an archive that acpx also reads",
    examples: ["codex sessions export review --output review.json"],
    load: from(archives, "exportSession"),
  },
  "sessions import": {
    args: "[path]",
    flags: ["session", "from-acpx"],
    summary: "Read an archive, or bring over all of acpx's sessions",
    examples: ["codex sessions import review.json", "sessions import --from-acpx"],
    load: from(archives, "importSessions"),
  },
  "sessions prune": {
    flags: ["dry-run", "before", "older-than", "include-history"],
    summary: "Delete the agent's closed sessions",
    examples: ["codex sessions prune --older-than 30 --dry-run"],
    load: from(() => import("../commands/sessions-prune.ts"), "prune"),
  },
};
