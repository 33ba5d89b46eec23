/** An agent with more work is given this long before it must make way at the end of a turn, since a start costs time. */
const QUANTUM_MS = 1000;
/** Longer than the gap between two turns of a queue. */
const BETWEEN_TURNS_MS = 100;
/** An agent that speaks between turns is still doing something. */
const QUIET_MS = 1000;

export interface Rest {
  after: "turn" | "output";
  /** Absent if the conversation would be lost with the agent. */
  retire?(): void;
}

interface Holder {
  since: number;
  resting?: { since: number; retirableAt: number; retire?(): void };
  retiring?: boolean;
  /** The children that it waits for, each with its session's key. */
  loans: Set<{ to?: string }>;
}

/** Caps the agent processes of a host. Sessions wait in the order of their coming, and idle agents make way for them. */
export class Slots {
  /** Told when a slot is taken or given back. */
  onChange?: () => void;
  private cap: number;
  private readonly holders = new Map<string, Holder>();
  private readonly waiting = new Map<string, { since: number; grant(): void; isDelegated: boolean }>();
  private timer?: NodeJS.Timeout;

  constructor(cap: number) {
    this.cap = cap;
  }

  get load() {
    const idle = [...this.holders.values()].filter(({ resting }) => resting?.retire).length;
    return { slots: this.cap, agents: this.holders.size, idle, waiting: this.waiting.size };
  }

  get free(): number {
    return this.cap - this.holders.size;
  }

  resize(cap: number): void {
    this.cap = cap;
    this.settle();
  }

  /** Says whether `grant` was called at once. A session that asks again keeps its slot, or its place. */
  request(key: string, grant: () => void, { since = performance.now(), isDelegated = false } = {}): boolean {
    if (this.holders.has(key)) grant();
    else {
      this.waiting.set(key, { since: this.waiting.get(key)?.since ?? since, grant, isDelegated });
      this.settle();
    }
    return this.holders.has(key);
  }

  /** Gives up a slot, or a place in the queue. */
  release(key: string): void {
    this.waiting.delete(key);
    if (!this.holders.delete(key)) return;
    this.settle();
    this.onChange?.();
  }

  get hasLoans(): boolean {
    return this.lenders.length > 0;
  }

  /**
   * A parent that waits makes room for one agent more than the cap. Only delegated work may use it: other work might
   * delegate in its turn, and so start every waiting session at once.
   */
  lend(key: string, to?: string): () => void {
    const [loans, loan] = [this.holders.get(key)?.loans, { to }];
    loans?.add(loan);
    this.settle();
    return () => void (loans?.delete(loan), this.settle());
  }

  work(key: string): void {
    const holder = this.holders.get(key);
    if (holder) holder.resting = holder.retiring = undefined;
    this.settle();
  }

  rest(key: string, { after, retire }: Rest): void {
    const [holder, now] = [this.holders.get(key), performance.now()];
    if (!holder) return;
    const graceMs = after === "output" ? QUIET_MS : now - holder.since < QUANTUM_MS ? BETWEEN_TURNS_MS : 0;
    holder.resting = { since: now, retirableAt: now + graceMs, retire };
    this.settle();
  }

  private settle(): void {
    for (let admissible; (admissible = this.admissible()).length > 0;) {
      const [key, { grant }] = admissible.reduce((first, next) => (next[1].since < first[1].since ? next : first));
      this.waiting.delete(key);
      this.holders.set(key, { since: performance.now(), loans: new Set() });
      grant();
      this.onChange?.();
    }
    if (this.waiting.size > this.free && (this.waiting.size > 0 || this.free + this.lenders.length < 0)) this.makeWay();
  }

  private get lenders(): Holder[] {
    return [...this.holders.values()].filter(({ loans }) => loans.size > 0);
  }

  private admissible() {
    if (this.free > 0 || this.waiting.size === 0) return [...this.waiting];
    const { lenders } = this;
    if (this.free + lenders.length <= 0) return [];
    // A child may be queued behind other work of its session.
    const named = new Set(lenders.flatMap(({ loans }) => [...loans].map(({ to }) => to)));
    return [...this.waiting].filter(([key, { isDelegated }]) => isDelegated || named.has(key));
  }

  private makeWay(): void {
    const [holders, now] = [[...this.holders.values()], performance.now()];
    const needed = this.waiting.size - this.free - holders.filter(({ retiring }) => retiring).length;
    const idle = holders.filter(({ resting, retiring }) => resting?.retire && !retiring);
    const ripe = idle.filter(({ resting }) => resting!.retirableAt <= now);
    const chosen = ripe.sort((a, b) => a.resting!.since - b.resting!.since).slice(0, Math.max(0, needed));
    for (const holder of chosen) holder.retiring = true;
    clearTimeout(this.timer);
    if (chosen.length < needed && idle.length > ripe.length)
      this.timer = setTimeout(() => this.settle(), BETWEEN_TURNS_MS / 2).unref();
    for (const { resting } of chosen) resting?.retire?.();
  }
}
