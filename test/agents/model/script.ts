// What the scripted model answers. The answer follows from the request alone, because adapters make side calls
// (titles, suggestions, classifiers) that would upset a fixed queue of replies.

export const NEW_FILE_CONTENT = "created by the scripted model\n";
export const REFUSAL_MESSAGE = "The scripted model refused this request";
export const TOKENS = { input: 100, output: 10 };

type Verb = "note" | "recall" | "shell" | "escalate" | "create" | "call" | "stall" | "refuse";

/** The prompt that makes the model act. */
export const cue = (verb: Verb, argument = ""): string => `@@${verb}(${argument})@@`;
const CUE = /@@(note|recall|shell|escalate|create|call|stall|refuse)\((.*?)\)@@/gs;

/** Has the model call any tool, offered or not: adapters offer some only after a search. The input may hold a cue. */
export const callCue = (call: ToolCall): string => cue("call", JSON.stringify(call).replaceAll("@", "\\u0040"));

/** A request, whatever its API: the user's side of the history, oldest first, and the tools on offer. */
export interface Conversation {
  inputs: { from: "user" | "tool"; text: string }[];
  tools: string[];
  /** Codex asks its model whether an action is safe, where its mode does not ask the client. */
  isReview?: boolean;
}

export interface ToolCall {
  name: string;
  /** The Responses API groups tools. */
  namespace?: string;
  input: string | Record<string, unknown>;
}

export type Answer = { kind: "text"; text: string } | ({ kind: "tool" } & ToolCall);

/** `stall` begins an answer and never finishes it; `refuse` is HTTP 400. */
export type Move = Answer | { kind: "stall" } | { kind: "refuse" };

type ToolInputs = Record<string, (argument: string) => string | Record<string, string>>;

const describedCommand = (command: string) => ({ command, description: "Run a command" });
const shellTools: ToolInputs = {
  exec_command: (cmd) => ({ cmd }),
  Bash: describedCommand,
  bash: describedCommand,
  run_shell_command: describedCommand,
};

/** What Codex's model does once the sandbox has blocked a command. */
const escalationTools: ToolInputs = {
  exec_command: (cmd) => ({ cmd, sandbox_permissions: "require_escalated", justification: "It must write a file" }),
};

const fileAndContent = (path: string) => ({ file_path: path, content: NEW_FILE_CONTENT });
const createTools: ToolInputs = {
  Write: fileAndContent,
  write_file: fileAndContent,
  // opencode and pi give this tool the same name, but not the same key.
  write: (path) => ({ filePath: path, path, content: NEW_FILE_CONTENT }),
  apply_patch: (path) => `*** Begin Patch\n*** Add File: ${path}\n+${NEW_FILE_CONTENT}*** End Patch`,
};

export function nextMove({ inputs, tools, isReview }: Conversation): Move {
  if (isReview) return say(JSON.stringify({ outcome: "allow" }));
  const cues = inputs.flatMap(({ from, text }, position) =>
    from === "user"
      ? Array.from(text.matchAll(CUE), ([, verb, argument = ""]) => ({ verb: verb as Verb, argument, position }))
      : [],
  );
  const latest = cues.at(-1);
  const isSideCall = !latest || tools.length === 0;
  if (isSideCall) return say("Scripted");

  const toolResult = inputs.slice(latest.position).findLast(({ from }) => from === "tool");
  if (toolResult) return say(`The tool answered: ${toolResult.text}`);

  switch (latest.verb) {
    case "note":
      return say(`Noted ${latest.argument}.`);
    case "recall": {
      const notes = new Set(cues.filter(({ verb }) => verb === "note").map(({ argument }) => argument));
      return say(`I recall: ${[...notes].join(", ") || "nothing"}.`);
    }
    case "shell":
      return callTool(shellTools, tools, latest.argument);
    case "escalate":
      return callTool(escalationTools, tools, latest.argument);
    case "create":
      return callTool(createTools, tools, latest.argument);
    case "call":
      return { kind: "tool", ...(JSON.parse(latest.argument) as ToolCall) };
    case "stall":
    case "refuse":
      return { kind: latest.verb };
  }
}

const say = (text: string): Answer => ({ kind: "text", text });

function callTool(candidates: ToolInputs, offered: string[], argument: string): Answer {
  for (const [name, inputFor] of Object.entries(candidates)) {
    if (offered.includes(name)) return { kind: "tool", name, input: inputFor(argument) };
  }
  return say(`No known tool among: ${offered.join(", ")}`);
}
