// acpbus flow run review.flow.ts --input-json '{"subject": "the last commit"}'
import { acp, defineFlow, parallel } from "acpbus/flows";

const reviewBy = (agent: string) =>
  acp<{ subject: string }>({
    agent,
    prompt: ({ subject }) => `Review ${subject}. List only real faults, the worst first.`,
  });

export default defineFlow({
  id: "review",
  input: { subject: "string" },
  steps: {
    // One agent that is out of credit does not cost us the others' reviews.
    reviews: parallel({
      onFailure: "collect",
      branches: { codex: reviewBy("codex"), claude: reviewBy("claude"), gemini: reviewBy("gemini") },
    }),
    merge: acp({
      prompt: ({ outputs }) =>
        `Merge these reviews into one list, and say who agrees:\n\n${JSON.stringify(outputs.reviews, null, 2)}`,
    }),
  },
  edges: [["reviews", "merge"]],
});
