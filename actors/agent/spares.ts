import type { Caller } from "../../model/commands.ts";
import { runtimeError } from "../../model/errors.ts";
import type { Nursery } from "../../transport/system/nursery.ts";
import type { OfferedWork } from "../supervisor/settings.ts";
import { AgentProcess, environmentFor } from "./process.ts";

const REFILL_DELAY_MS = 50;
const PAUSE_AFTER_FAILURE_MS = 10_000;

/** Agents that are started ahead of remote work. They use only slots that nothing else wants. */
export class Spares {
  private readonly nursery: Nursery;
  private readonly room: () => number;
  private readonly onError: (error: unknown) => void;
  private readonly waiting: { caller: Caller; process: AgentProcess }[] = [];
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

  take(caller: Caller): AgentProcess | undefined {
    const index = this.waiting.findIndex((spare) => spare.caller === caller);
    if (index < 0) return undefined;
    this.refillSoon();
    return this.waiting.splice(index, 1)[0]!.process;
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
        await this.start(agent, caller, offered.offer.roots[0]!);
    }
  }

  private async start(agent: string, caller: Caller, cwd: string): Promise<void> {
    const spare = { caller, process: new AgentProcess(this.nursery) };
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
