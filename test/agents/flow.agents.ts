import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { selectAdapters } from "./adapters.ts";
import { cue, TOKENS } from "./model/script.ts";
import { openWorkspace } from "./workspace.ts";

const NAMES = ["codex", "claude", "gemini"];
const tested = process.env.TESTED_ADAPTERS?.split(",") ?? NAMES;

const FLOW = `import { acp, checkpoint, defineFlow, parallel } from "acpbus/flows";
const note = (agent, word) => acp({ agent, prompt: (context) => \`${cue("note", "${word(context)}")}\` });
const recall = (agent) => acp({ agent, prompt: () => "${cue("recall")}" });
const shorten = (reply) => reply.match(/Noted (\\w+)/)[1].slice(1);
export default defineFlow({
  id: "relay",
  input: { word: "string" },
  steps: {
    first: note("codex", ({ word }) => word),
    second: note("claude", ({ outputs }) => shorten(outputs.first)),
    third: note("gemini", ({ outputs }) => shorten(outputs.second)),
    pause: checkpoint({ summary: "Go on?" }),
    codex: recall("codex"),
    claude: recall("claude"),
    gemini: recall("gemini"),
    all: parallel({ branches: Object.fromEntries(${JSON.stringify(NAMES)}.map((name) => [name, note(name, () => name)])) }),
  },
  edges: [["first", "second"], ["second", "third"], ["third", "pause"], ["pause", "codex"], ["codex", "claude"], ["claude", "gemini"], ["gemini", "all"]],
});`;

test.runIf(NAMES.every((name) => tested.includes(name)))(
  "one flow runs across Codex, Claude and Gemini, and a restart",
  async () => {
    const { acpbus, project } = await openWorkspace(...selectAdapters(NAMES));
    const flow = async (...args: string[]) => JSON.parse(await acpbus("--format", "json", "flow", ...args));
    writeFileSync(join(project, "relay.flow.ts"), FLOW);
    const { runId, outputs } = await flow("run", "relay.flow.ts", "--input-json", '{"word":"spear"}');
    expect(outputs.third).toContain("Noted ear.");
    await acpbus("supervisor", "stop");
    const resumed = await flow("resume", runId);
    expect(resumed).toMatchObject({
      status: "completed",
      outputs: {
        codex: "I recall: spear.",
        claude: "I recall: pear.",
        gemini: expect.stringContaining("I recall: ear."),
        all: { codex: "Noted codex.", claude: "Noted claude.", gemini: "Noted gemini." },
      },
    });
    expect((await flow("show", runId)).usage).toMatchObject({ turns: 9, tokens: { outputTokens: 9 * TOKENS.output } });
  },
);
