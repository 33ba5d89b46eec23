import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** LogWriter's expectation. The build may break a line anywhere. */
const FENCE = /\{\s*lastSubjectSequence:\s*this\.\s*last\s*\}/g;

/** The run has its own copy, so that a build meanwhile does not change it. */
export function copyBundle(dist: string, folder: string): string {
  const copy = join(folder, "dist");
  cpSync(dist, copy, { recursive: true });
  writeFileSync(join(copy, "package.json"), JSON.stringify({ type: "module" }));
  return copy;
}

/** Makes the CLI, which the workers run, append to a log whatever was written there last. */
export function removeFence(dist: string): void {
  let found = 0;
  for (const name of readdirSync(join(dist, "cli"))) {
    const file = join(dist, "cli", name);
    const code = readFileSync(file, "latin1");
    found += code.match(FENCE)?.length ?? 0;
    writeFileSync(file, code.replace(FENCE, "{}"), "latin1");
  }
  if (found !== 1) throw new Error(`Expected the log's fence once in the bundle, and found it ${found} times.`);
}
