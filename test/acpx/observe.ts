// Reduces a command's result to what a script can rely on: its exit code, its JSON's keys and its plain output.
import { joinCommandLine } from "../../model/command-line.ts";
import { lines } from "../support/sandbox.ts";

/** The values under these keys are the same in both tools. Others are ids, times, sizes or wording. */
const EXACT = new Set(
  `action status created cancelled resumed modeId modelId model mode name code acpxCode detailCode origin method type
   stopReason stop_reason sessionUpdate text optionId outcome role textPreview count limit dryRun closed source schema
   agent content final_message permission_requests permission_denied`.split(/\s+/),
);

/** acpx has these in a closed session's record only if its owner wins a race with the close. */
const UNSTABLE = /^lastAgent(Exit|Disconnect)/;

export function observe(stage, line, { code, stdout, stderr }) {
  const plain = (text) =>
    text
      .replaceAll(joinCommandLine(stage.agentCommand), "<agent>")
      .replaceAll(stage.root, "<root>")
      .replaceAll(/\bfixture-\d+-\w+|(?<!":)\b[0-9a-f]{16}\b|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b/g, "<id>")
      .replaceAll(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "<time>");
  if (line.includes("--format json"))
    return { code, json: lines(plain(stdout)).map((text) => [...new Set(pathsOf(JSON.parse(text)))].sort()) };
  // Of an error's line, only the codes are promised.
  const notes = lines(stderr).map((note) =>
    note.replace(/^\[\w+\] /, "").replace(/^(error:(?: [A-Z_]{4,})+) .*/, "$1"),
  );
  // An agent that says JSON back may have been sent its keys in any order.
  const output = stdout.startsWith("[{") ? JSON.parse(plain(stdout)) : plain(stdout);
  return { code, output, ...(line.includes("--format quiet") && { notes }) };
}

/** One entry for each leaf: `a.b[].c`, with its value where that is exact. */
function pathsOf(value, path = "", key = "") {
  if (UNSTABLE.test(key)) return [];
  if (Array.isArray(value)) return value.length > 0 ? value.flatMap((item) => pathsOf(item, `${path}[]`, key)) : [path];
  const entries = value && typeof value === "object" ? Object.entries(value) : [];
  if (entries.length === 0)
    return [EXACT.has(key) && !path.includes("clientInfo") ? `${path}=${JSON.stringify(value)}` : path];
  const isById = key === "request_token_usage" || key === "tool_results";
  return entries.flatMap(([name, item]) => pathsOf(item, `${path}.${isById ? "*" : name}`, name));
}
