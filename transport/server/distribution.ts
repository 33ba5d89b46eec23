import { existsSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";

/** A part of an apt archive that may hold the nats-server package. */
export interface AptSuite {
  vendor: "debian" | "ubuntu";
  name: string;
}

const OS_RELEASE = "/etc/os-release";

/** The Debian or Ubuntu release that this machine runs or is derived from. */
export function installedSuite(): AptSuite | undefined {
  return existsSync(OS_RELEASE) ? suiteOf(readFileSync(OS_RELEASE, "utf8")) : undefined;
}

export function suiteOf(osRelease: string): AptSuite | undefined {
  const fields: NodeJS.Dict<string> = { ...parseEnv(osRelease) };
  if (fields.UBUNTU_CODENAME) return { vendor: "ubuntu", name: fields.UBUNTU_CODENAME };
  const name = fields.DEBIAN_CODENAME ?? (fields.ID === "debian" ? fields.VERSION_CODENAME : undefined);
  return name ? { vendor: "debian", name } : undefined;
}
