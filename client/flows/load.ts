import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { AcpbusError, messageOf, runtimeError } from "../../model/errors.ts";
import { besideSelf } from "../../transport/system/self.ts";
import * as flows from "./index.ts";
import { isDefined } from "./nodes.ts";

type Jiti = ReturnType<typeof import("jiti").createJiti>;

const IMPORT_BY_PATH = /\b(?:from|import|require)\s*\(?\s*["'](\.{0,2}\/[^"'\n]+)["']/g;

export async function loadFlowFile(path: string, cache: string): Promise<{ definition: unknown; digest: string }> {
  const { createJiti } = createRequire(path)(besideSelf("jiti/lib/jiti.cjs")) as typeof import("jiti");
  const jiti = createJiti(path, {
    fsCache: join(cache, "flows"),
    virtualModules: { "acpx/flows": flows, "acpbus/flows": flows },
  });
  let exported: { default?: unknown };
  try {
    // Even plain JavaScript is transformed, or an acpx that is installed beside it would be imported in our place.
    exported = (await jiti.evalModule(textOf(path), {
      filename: path,
      async: true,
      forceTranspile: true,
    })) as typeof exported;
  } catch (error) {
    if (error instanceof AcpbusError) throw error;
    throw runtimeError("FLOW_INVALID", `${path} cannot be loaded: ${messageOf(error).trim()}`);
  }
  const definition = [exported, exported?.default].find(isDefined);
  if (definition) return { definition, digest: digestOf(path, jiti) };
  throw runtimeError(
    "FLOW_INVALID",
    `${path} must export default defineFlow({...}).`,
    'Import `defineFlow` from "acpbus/flows".',
  );
}

const textOf = (path: string) => new TextDecoder().decode(readFileSync(path));

/** Covers what is imported by path, and not packages. Line ends do not count. */
function digestOf(entry: string, jiti: Jiti): string {
  const [hash, files] = [createHash("sha256"), new Set([entry])];
  for (const file of files) {
    const text = textOf(file).replaceAll("\r\n", "\n");
    hash.update(`${text.length}\0${text}`);
    for (const [, specifier] of text.matchAll(IMPORT_BY_PATH)) {
      const found = jiti.esmResolve(specifier!, { parentURL: pathToFileURL(file), try: true });
      if (found?.startsWith("file:")) files.add(fileURLToPath(found));
    }
  }
  return hash.digest("hex");
}
