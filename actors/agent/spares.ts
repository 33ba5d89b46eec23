import { statSync } from "node:fs";
import type { Caller } from "../../model/commands.ts";
import { runtimeError } from "../../model/errors.ts";
import type { Nursery } from "../../transport/system/nursery.ts";
import type { OfferedWork } from "../supervisor/settings.ts";
import { AgentProcess, environmentFor } from "./process.ts";

const REFILL_DELAY_MS = 50;
const PAUSE_AFTER_FAILURE_MS = 10_000;

/** Tells a directory from one that has since been made under the same name. */
function identityOf(directory: string): string | undefined {
  const found = statSync(directory, { throwIfNoEntry: false });
  return found && `${found.dev}:${found.ino}`;
}

/**
 * Agents that are started ahead of remote work, in slots that nothing else wants. An agent may read or write where it
 * was started, so a spare serves only that directory, and new ones are started where the last was needed.
 */
export class Spares {
  private readonly nursery: Nursery;
  private readonly room: () => number;
  private readonly onError: (error: unknown) => void;
  private readonly waiting: { caller: Caller; directory?: string; process: AgentProcess }[] = [];
  private readonly lastNeeded = new WeakMap<Caller, string>();
  private leaving: Promise<unknown> = Promise.resolve();
  private offered?: OfferedWork;
  private timer?: NodeJS.Timeout;

  constructor(nursery: Nursery, room: () => number, onError: (error: unknown) => void) {
    [this.nursery, this.room, this.onError] = [nursery, room, onError];
  }

  /** Those of the last settings go, since their command or environment may have changed. */
  async keep(offered: OfferedWork | undefined): Promise<void> {
    this.offered = offered;
    clearTimeout(this.timer);
    this.timer = undefined;
    await this.trim(0);
    this.refillSoon();
  }

  take(caller: Caller, cwd: string): AgentProcess | undefined {
    this.lastNeeded.set(caller, cwd);
    const own = this.waiting.filter((spare) => spare.caller === caller);
    const directory = own.length > 0 && identityOf(cwd);
    if (!directory) return undefined;
    const fitting = own.find((spare) => spare.directory === directory);
    const taken = this.waiting.splice(this.waiting.indexOf(fitting ?? own[0]!), 1);
    if (!fitting) this.dismiss(taken);
    this.refillSoon();
    return fitting?.process;
  }

  /** Before an agent is started afresh in a slot that a spare may be using. */
  async makeRoom(): Promise<void> {
    await this.trim(Math.max(0, this.room()));
  }

  refillSoon(delayMs = REFILL_DELAY_MS): void {
    if (!this.offered || this.timer) return;
    const timer = (this.timer = setTimeout(async () => {
      const failed = await this.refill(this.offered!).then(
        () => false,
        (error) => (this.onError(error), true),
      );
      if (this.timer !== timer) return;
      this.timer = undefined;
      if (failed) this.refillSoon(PAUSE_AFTER_FAILURE_MS);
    }, delayMs));
  }

  private async refill(offered: OfferedWork): Promise<void> {
    await this.leaving;
    for (const [agent, count] of Object.entries(offered.warm)) {
      const { caller } = await offered.launch(agent);
      const isShort = () => this.waiting.filter((spare) => spare.caller === caller).length < count;
      while (this.offered === offered && isShort() && this.waiting.length < this.room())
        await this.start(
          agent,
          caller,
          [this.lastNeeded.get(caller)].find((cwd) => cwd && identityOf(cwd)) ?? offered.offer.roots[0]!,
        );
    }
  }

  private async start(agent: string, caller: Caller, cwd: string): Promise<void> {
    const spare = { caller, directory: identityOf(cwd), process: new AgentProcess(this.nursery) };
    // An agent that is made to ask suits every turn: an unrestricted one just says yes.
    const env = environmentFor(caller, { mode: "approve-reads" });
    const { child } = await spare.process.startAhead({ argv: caller.argv, cwd, env, umask: caller.umask });
    this.waiting.push(spare);
    child.once("exit", () => {
      if (!this.waiting.includes(spare)) return;
      this.dismiss(this.waiting.splice(this.waiting.indexOf(spare), 1));
      this.onError(runtimeError("AGENT_STARTUP_FAILED", `A spare ${agent} agent exited before it was used.`));
      this.refillSoon(PAUSE_AFTER_FAILURE_MS);
    });
  }

  private trim(count: number): Promise<unknown> {
    this.dismiss(this.waiting.splice(count));
    return this.leaving;
  }

  private dismiss(spares: Spares["waiting"]): void {
    if (spares.length === 0) return;
    const gone = spares.map(({ process }) => process.dispose(undefined).catch(this.onError));
    this.leaving = Promise.all([this.leaving, ...gone]).then(() => undefined);
  }
}
