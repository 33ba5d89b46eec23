import { homedir } from "node:os";
import { resolve } from "node:path";
import { chooseBus, type OutsideBus, withFiles } from "../../model/farm/outside-bus.ts";
import type { Home } from "../../transport/system/home.ts";
import type { Values } from "./config.ts";

/** The outside bus that the flag, the environment or the config names. A config's files are relative to its folder. */
export function outsideBus(
  url: string | undefined,
  own: Pick<Values, "bus"> | undefined,
  home: Home,
): OutsideBus | undefined {
  const inHome = (path: string) => resolve(home.root, path.replace(/^~(?=\/)/, homedir()));
  const configured = typeof own?.bus === "object" ? withFiles(own.bus, inHome) : own?.bus;
  const bus = chooseBus(url, process.env, configured);
  return bus && withFiles(bus, (path) => resolve(STARTED_IN, path));
}

/** The supervisor changes its directory. */
const STARTED_IN = process.cwd();
