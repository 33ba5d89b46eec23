// Plays the same thing through acpx and acpbus, each in a sandbox of its own.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Sandbox, shellWords } from "../support/sandbox.ts";
import { acpxCommand, compileCache, endAcpx, eventually } from "./acpx.ts";
import { recorded } from "./recorded.ts";

class Stage extends Sandbox {
  constructor(tool) {
    super();
    this.tool = tool;
    if (tool === "acpx") this.command = acpxCommand;
    Object.assign(this.env, compileCache);
    this.configure();
  }

  /** Writes acpx's config, which both read. */
  configure(values = {}) {
    const fixture = (...flags) => ({ argv: [...this.agentCommand, ...flags] });
    const agents = { fx: fixture(), listing: fixture("--list"), guarded: fixture("--auth") };
    this.write(join(this.home, ".acpx/config.json"), JSON.stringify({ defaultAgent: "fx", agents, ...values }));
  }

  /** Runs the tool on arguments as a shell reads them, after any variables. `$P` is the project, in quotes too. */
  sh(line, options) {
    const [, variables, words] = /^((?:\w+=\S* )*)(.*)$/s.exec(line.replaceAll("$P", this.project));
    return this.spawn(["sh", "-c", `${variables}exec ${shellWords(this.command)} ${words}`], options);
  }

  until(file) {
    return eventually(() => existsSync(this.path(file)));
  }
}

async function play(tool, act) {
  const stage = new Stage(tool);
  try {
    return await act(stage);
  } finally {
    await endAcpx(stage).finally(() => stage.dispose());
  }
}

/** Gives `{ acpx, acpbus }`: what `act` returned for each. */
export async function playBoth(name, act) {
  return { acpx: await recorded(name, () => play("acpx", act)), acpbus: await play("acpbus", act) };
}
