import { expect } from "vitest";
import { installPrograms } from "../deploy/host.ts";
import { succeeded } from "../support/sandbox.ts";

/** Lets the demo agent's `run` step find `acpbus`, and gives shorthands for commands on that agent. */
export function delegating(box) {
  installPrograms(box);
  const demo = (...args) => box.acpbus(["--format", "quiet", "demo", ...args]);
  const json = async (...args) => JSON.parse(await succeeded(box.acpbus(["--format", "json", ...args])));
  let scripts = 0;
  return {
    demo,
    json,
    say: async (...args) => (await succeeded(demo(...args))).trim(),
    /** The step that runs `acpbus` on the demo agent. It goes through a file, so that steps can nest. */
    child(prompt, flags = "--approve-all exec") {
      return `run acpbus --format quiet demo ${flags} -f ${box.write(`../prompts/${++scripts}`, prompt)}`;
    },
    async untilWorking(count) {
      let working;
      const look = async () => (working = (await json("ps", "--tree")).filter(({ state }) => state === "working"));
      await expect.poll(look, { interval: 200 }).toHaveLength(count);
      return working;
    },
  };
}
