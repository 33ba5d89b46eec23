import { join } from "node:path";
import { setImmediate, setTimeout } from "node:timers/promises";
import { RequestError } from "@agentclientprotocol/sdk";
import { attachments, compact, dirs, elicit, notice, revise, subagent } from "./feature-steps.ts";
import { splitFirstWord, splitWords, wholeNumber } from "./step-arguments.ts";
import { ask, read, run, withdraw, write } from "./tool-steps.ts";
import type { Turn } from "./turn.ts";
import { textBlock } from "./wire.ts";

type Step = [usage: string, summary: string, perform: (turn: Turn, rest: string) => Promise<void>];

const STEPS: Step[] = [
  ["echo TEXT", "answer exactly TEXT", (turn, text) => turn.say(text)],
  ["think [TEXT]", "send a thought", think],
  ["stream N [GAP_MS]", "send the numbers 1 to N, one line and one update each", stream],
  ["sleep MS", "wait in silence; can be cancelled", sleep],
  ["remember TEXT", "store a note that survives a restart", remember],
  ["recall", "say this session's notes, one a line", recall],
  ["read PATH", "read a file", read],
  ["write PATH TEXT", "write a file", write],
  ["run CMD [ARGS]", "run a command in a terminal", run],
  ["ask KIND [PATH]", "ask permission for a tool call, and say the option chosen", ask],
  ["withdraw MS", "ask permission, withdraw the question after MS, and say what came back", withdraw],
  ["elicit [URL]", "ask for a form to be filled in, or for URL to be opened", elicit],
  ["attachments", "say a line for each block of the prompt that is not text", attachments],
  ["dirs", "say the additional directories", dirs],
  ["notice TEXT", "send a notice", notice],
  ["compact", "report a sample compaction", compact],
  ["subagent TEXT", "start a child session that says TEXT", subagent],
  ["revise OLD NEW", "say OLD, then replace that message with NEW", revise],
  ["plan", "send a sample plan", plan],
  ["diff", "send a sample diff; no file changes", diff],
  ["late-tool MS TEXT", "send a tool call and TEXT that long after the turn has ended", lateTool],
  ["settings", "say the current mode and model", settings],
  ["fail [CODE]", "end the turn with a JSON-RPC error", fail],
  ["help", "show this list", help],
];

const LONGEST_QUOTE = 200;
const CHUNKS_BETWEEN_YIELDS = 256;
const INTERNAL_ERROR = -32603;

const STEP_BY_NAME = new Map(STEPS.map((step) => [splitFirstWord(step[0])[0], step]));

/** The steps that are advertised as slash commands. */
export const COMMANDS = ["echo", "remember", "recall", "compact", "help"].map((name) => {
  const [usage, description] = STEP_BY_NAME.get(name)!;
  return { name, description, hint: splitFirstWord(usage)[1] };
});

export function runStep(turn: Turn, text: string): Promise<void> {
  const [name, rest] = splitFirstWord(text);
  const [, , perform] = STEP_BY_NAME.get(name.replace(/^\//, "")) ?? [];
  if (perform) return perform(turn, rest);
  const quote = text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}...` : text;
  return turn.say(`This is a scripted agent with no model. Unrecognized prompt: "${quote.trim()}". Try "help".`);
}

function think(turn: Turn, text: string): Promise<void> {
  const content = textBlock(text.trim() || "This thought is scripted.");
  return turn.send({ sessionUpdate: "agent_thought_chunk", content });
}

async function stream(turn: Turn, rest: string): Promise<void> {
  const { signal } = turn;
  const words = splitWords(rest);
  const count = wholeNumber(words[0], "N");
  const gapMs = wholeNumber(words[1] ?? "0", "GAP_MS");
  for (let number = 1; number <= count; number++) {
    if (gapMs > 0 && number > 1) await setTimeout(gapMs, undefined, { signal });
    // Writes to a pipe can finish without a turn of the event loop, which would leave a cancel unread.
    else if (number % CHUNKS_BETWEEN_YIELDS === 0) await setImmediate(undefined, { signal });
    await turn.say(`${number}\n`);
  }
}

function sleep(turn: Turn, rest: string): Promise<void> {
  return turn.sleep(wholeNumber(rest.trim(), "MS"));
}

async function remember(turn: Turn, text: string): Promise<void> {
  turn.session.addNote(text.trim());
  await turn.say("remembered");
}

async function recall(turn: Turn): Promise<void> {
  const notes = turn.session.notes();
  await turn.say(notes.length > 0 ? notes.join("\n") : "nothing remembered");
}

function plan(turn: Turn): Promise<void> {
  return turn.send({
    sessionUpdate: "plan",
    entries: [
      { content: "Read the code", priority: "high", status: "completed" },
      { content: "Make the change", priority: "medium", status: "in_progress" },
      { content: "Run the tests", priority: "low", status: "pending" },
    ],
  });
}

async function diff(turn: Turn): Promise<void> {
  const path = join(turn.session.cwd, "greeting.txt");
  const call = await turn.startTool({ kind: "edit", title: "Edit greeting.txt (sample)", locations: [{ path }] });
  await turn.updateTool(call, {
    status: "completed",
    content: [{ type: "diff", path, oldText: "hello\n", newText: "hello, world\n" }],
  });
}

function lateTool(turn: Turn, rest: string): Promise<void> {
  const [delay, text] = splitFirstWord(rest);
  turn.afterEnd.push({
    delayMs: wholeNumber(delay, "MS"),
    async work() {
      const call = await turn.startTool({ kind: "other", title: "Late tool" });
      await turn.updateTool(call, { status: "completed" });
      await turn.say(text);
    },
  });
  return turn.say("writing now\n");
}

function settings(turn: Turn): Promise<void> {
  const { mode, model } = turn.session;
  return turn.say(`mode=${mode} model=${model}`);
}

async function fail(_turn: Turn, rest: string): Promise<void> {
  const code = Number(rest.trim() || INTERNAL_ERROR);
  if (!Number.isInteger(code)) throw RequestError.invalidParams(undefined, `CODE must be an integer; got "${rest}"`);
  throw new RequestError(code, "Scripted failure");
}

function help(turn: Turn): Promise<void> {
  return turn.say(
    [
      'This is a scripted agent with no model. A prompt is steps separated by " ; ".',
      ...STEPS.map(([usage, summary]) => `  ${usage.padEnd(20)}${summary}`),
      "Its usage figures count words as tokens.",
    ].join("\n"),
  );
}
