import { describeType, type Field, formFields } from "../../model/elicitation.ts";
import type { PermissionRuling } from "../../model/events.ts";
import { allows, describeDecider, type PermissionQuestion } from "../../model/permissions.ts";
import { summarizeInput } from "../../model/tool-calls.ts";
import { inert, inertLine } from "../../model/inert.ts";
import { describeDiffs } from "./tool-call.ts";

/** What a request would really do. Its title is only the agent's description, so a command is shown whole. */
export function describeQuestion({
  command,
  cwd,
  paths = [],
  input,
  preview,
  elicitation,
}: PermissionQuestion): string[] {
  if (elicitation?.url !== undefined) return [`  link: ${inertLine(elicitation.url)}`];
  if (elicitation) return formFields(elicitation).map((field) => `  field: ${describeField(field)}`);
  const subject = command ?? (paths.length > 0 ? undefined : summarizeInput(input));
  return [
    // Further lines are marked, so that none of them can pose as our own.
    ...(subject ? [`  ${command ? "command" : "input"}: ${inert(subject).replaceAll("\n", "\n         | ")}`] : []),
    ...(command && cwd ? [`  in: ${inertLine(cwd)}`] : []),
    ...paths.map((path) => `  path: ${inertLine(path)}`),
    ...describeDiffs(preview),
  ];
}

export function describeField(field: Field): string {
  const { name, title, description, required, choices = [] } = field;
  const need = field.default === undefined ? (required ? "required" : "optional") : `default ${field.default}`;
  const titles = choices
    .filter((choice) => choice.title && choice.title !== choice.value)
    .map((choice) => `${choice.value} = ${choice.title}`);
  const about = [title, description, ...titles].filter(Boolean).join("; ");
  return inertLine(`${name} (${describeType(field)}; ${need})${about ? ` ${about}` : ""}`);
}

export function describeRuling({ answer, title, by }: PermissionRuling): string {
  return `${title}: ${allows(answer) ? "allowed" : answer === "cancel" ? "withdrawn" : "refused"} by ${describeDecider(by)}`;
}
