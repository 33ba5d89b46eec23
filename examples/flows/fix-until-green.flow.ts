// acpbus --approve-all flow run fix-until-green.flow.ts --input-json '{"command": "npm test"}'
import { acp, compute, defineFlow, shell, type ShellActionResult } from "acpbus/flows";

export default defineFlow({
  id: "fix-until-green",
  input: { command: "string", rounds: "number?" },
  permissions: { requiredMode: "approve-all", reason: "The agent edits files." },
  steps: {
    test: shell({ exec: ({ command }) => ({ command, shell: true, allowNonZeroExit: true }) }),
    fix: acp({
      prompt: ({ command, outputs }) =>
        `\`${command}\` fails. Fix the cause, and leave the tests as they are.\n\n${(outputs.test as ShellActionResult).combinedOutput.slice(-8000)}`,
    }),
    giveUp: compute({
      run: ({ command }) => {
        throw new Error(`\`${command}\` still fails`);
      },
    }),
  },
  // When the tests pass, no edge holds, and the run is complete.
  edges: [
    ["test", "fix", ({ exitCode }, { state, rounds = 5 }) => exitCode !== 0 && state.steps.length < 2 * rounds],
    ["test", "giveUp", ({ exitCode }) => exitCode !== 0],
    ["fix", "test"],
  ],
});
