import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { PRODUCT } from "../../model/product.ts";
import type { Context } from "../context.ts";

export async function skill({ flags, output }: Context): Promise<void> {
  const text = readFileSync(join(import.meta.dirname, "SKILL.md"), "utf8");
  if (flags.skill === "show") return output.write(text);
  if (flags.skill === "list") {
    const description = /^description: (.*)$/m.exec(text)![1];
    return output.result({
      json: [{ id: PRODUCT.name, description }],
      text: `${PRODUCT.name}\t${description}`,
      quiet: PRODUCT.name,
    });
  }
  // Claude Code reads the first folder; Codex and most other agents read the second.
  const paths = [".claude", ".agents"].map((folder) => {
    const directory = resolve(flags.cwd ?? homedir(), folder, "skills", PRODUCT.name);
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, "SKILL.md"), text);
    return join(directory, "SKILL.md");
  });
  await output.result({
    json: { action: "skill_installed", paths },
    text: paths.map((path) => `installed ${path}`),
    quiet: paths,
  });
}
