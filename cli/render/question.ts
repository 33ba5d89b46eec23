import type { PermissionRuling } from "../../model/events.ts";
import { allows, describeDecider, type PermissionQuestion } from "../../model/permissions.ts";
import { summarizeInput } from "../../model/tool-calls.ts";
import { inert, inertLine } from "./inert.ts";
import { describeDiffs } from "./tool-call.ts";

/** What a request would really do. Its title is only the agent's description, so a command is shown whole. */
export function describeQuestion({ command, cwd, paths = [], input, preview }: PermissionQuestion): string[] {
  const subject = command ?? (paths.length > 0 ? undefined : summarizeInput(input));
  return [
    // Further lines are marked, so that none of them can pose as our own.
    ...(subject ? [`  ${command ? "command" : "input"}: ${inert(subject).replaceAll("\n", "\n         | ")}`] : []),
    ...(command && cwd ? [`  in: ${inertLine(cwd)}`] : []),
    ...paths.map((path) => `  path: ${inertLine(path)}`),
    ...describeDiffs(preview),
  ];
}

export function describeRuling({ answer, title, by }: PermissionRuling): string {
  return `${title}: ${allows(answer) ? "allowed" : answer === "cancel" ? "withdrawn" : "refused"} by ${describeDecider(by)}`;
}
