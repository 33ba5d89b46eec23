// acpx takes minutes to play the comparisons, and a pinned release always plays them alike.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const isLive = process.env.ACPX_LIVE === "1";

/** What `play` gave when it last ran acpx. `npm run test:acpx` runs it again, and records the result. */
export async function recorded(name, play) {
  const file = join(import.meta.dirname, "recordings", `${name.replaceAll(/\W+/g, "-")}.json`);
  if (isLive) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `${JSON.stringify(await play(), null, 1)}\n`);
  }
  if (!existsSync(file)) throw new Error(`acpx has not been recorded for "${name}". Run \`npm run test:acpx\`.`);
  return JSON.parse(readFileSync(file, "utf8"));
}
