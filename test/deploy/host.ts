import { join } from "node:path";
import { shellWords } from "../support/sandbox.ts";

/** Puts `acpbus` and `nats-server` on the sandbox's PATH, as on a machine where they are installed. */
export function installPrograms(box) {
  const programs = { acpbus: box.command, "nats-server": [box.env.ACPBUS_NATS_SERVER] };
  for (const [name, command] of Object.entries(programs))
    box.write(join(box.bin, name), `#!/bin/sh\nexec ${shellWords(command)} "$@"\n`, 0o755);
}
