// acpbus flow run sign-off.flow.ts --input-json '{"file": "NOTES.md"}'
// acpbus flow resume <runId> --input-json '{"approved": true}'      or: '{"approved": false, "comment": "Shorter"}'
import { writeFile } from "node:fs/promises";
import { acp, action, checkpoint, defineFlow } from "acpbus/flows";

type Verdict = { approved?: boolean; comment?: string };

export default defineFlow({
  id: "sign-off",
  input: { file: "string" },
  steps: {
    draft: acp({
      prompt: ({ outputs }) =>
        outputs.signOff
          ? `Revise the notes: ${(outputs.signOff as Verdict).comment}`
          : "Draft release notes from the commits since the last tag.",
    }),
    signOff: checkpoint({ summary: "Read the draft, then resume with a verdict" }),
    publish: action({ run: ({ file, outputs }) => writeFile(file, `${outputs.draft}\n`) }),
  },
  edges: [
    ["draft", "signOff"],
    ["signOff", "publish", ({ approved }: Verdict) => approved === true],
    ["signOff", "draft"],
  ],
});
