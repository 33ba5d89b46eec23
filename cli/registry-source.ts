import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { usageError } from "../model/errors.ts";
import { MIB } from "../model/limits.ts";
import { OFFICIAL_REGISTRY, parseRegistry, type Registry, registryPlatform } from "../model/registry.ts";
import { download, withoutSecrets } from "../transport/registry/download.ts";
import { parseJsonc } from "./config/parse.ts";
import type { Context } from "./context.ts";
import { badInput, decodeText, readUserFile } from "./user-files.ts";

const REGISTRY_LIMITS = { bytes: 8 * MIB, ms: 30_000 };

export const PLATFORM = registryPlatform(process.platform, process.arch);

export async function readRegistry({ flags, output }: Context): Promise<Registry> {
  const { ACPBUS_REGISTRY, ACPBUS_REGISTRY_URL } = process.env;
  const given = flags.registry ?? (ACPBUS_REGISTRY || ACPBUS_REGISTRY_URL || OFFICIAL_REGISTRY);
  if (given.trim() === "") throw usageError("--registry is empty.", "Give the address or the path of a registry.json.");
  const place = /^file:/i.test(given) ? fileURLToPath(given) : given;
  const isAddress = /^[a-z][a-z0-9+.-]*:\/\//i.test(place);
  const source = { name: isAddress ? withoutSecrets(place) : resolve(place), code: "RUNTIME" } as const;
  const text = isAddress
    ? decodeText(await buffer(download(place, REGISTRY_LIMITS)), source)
    : readUserFile(source, REGISTRY_LIMITS.bytes);
  const registry = parseRegistry(parseJsonc(text, source), PLATFORM);
  if (!registry) throw badInput(source, 'not an ACP registry: it has no "agents" list', "Name a registry.json.");
  if (registry.passedOver > 0) output.banner(`registry entries that were not understood: ${registry.passedOver}`);
  return registry;
}
