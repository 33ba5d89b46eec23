// acpbus flow run triage.flow.ts --input-json '{"ticket": "The export button does nothing"}'
import { acp, decision, defineFlow } from "acpbus/flows";

export default defineFlow({
  id: "triage",
  input: { ticket: "string" },
  steps: {
    sort: decision({
      prompt: ({ ticket }) => `Is this ticket a defect or a question?\n\n${ticket}`,
      choices: ["defect", "question"],
    }),
    diagnose: acp({ prompt: ({ ticket }) => `Find the likely cause of this defect, and name the files:\n\n${ticket}` }),
    answer: acp({ prompt: ({ ticket }) => `Answer this question from the code and the docs:\n\n${ticket}` }),
  },
  edges: [
    ["sort", "diagnose", (kind) => kind === "defect"],
    ["sort", "answer", (kind) => kind === "question"],
  ],
});
