import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { AcpbusError } from "../../model/errors.ts";
import { type Home, makePrivateDirectory, writePrivateFile } from "../../transport/system/home.ts";
import type { Layer } from "./config.ts";

/** A file is trusted at one path and with one content, so any edit withdraws the trust. */
function trustFile(home: Home, { path, text }: Layer): string {
  return join(home.root, "trusted", createHash("sha256").update(`${path}\0${text}`).digest("hex"));
}

export function grantTrust(home: Home, project: Layer): void {
  const file = trustFile(home, project);
  makePrivateDirectory(dirname(file));
  writePrivateFile(file, `${project.path}\n`);
}

/** A cloned folder's config must not run commands or loosen permissions until its user has agreed. */
export function requireTrust(home: Home, project: Layer, what: string): void {
  if (existsSync(trustFile(home, project))) return;
  throw new AcpbusError({
    code: "RUNTIME",
    origin: "cli",
    detailCode: "PROJECT_UNTRUSTED",
    message: `${project.path} ${what}, and it is not trusted.`,
    hint: "Read the file, then run `acpbus config trust` in its folder. In CI, pass `--trust-project`.",
  });
}
