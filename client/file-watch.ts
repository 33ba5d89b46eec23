import { join } from "node:path";
import { AgentEdits } from "../model/agent-edits.ts";
import { AcpbusError } from "../model/errors.ts";
import { SESSION_CLOSED } from "../model/outcome.ts";
import { type FileChange, Reruns, type Verdict } from "../model/reruns.ts";
import { agentDirectory } from "../model/session.ts";
import { MAX_TIMER_MS } from "../model/limits.ts";
import { LogReader } from "../transport/bus/log.ts";
import { subjects } from "../transport/bus/subjects.ts";
import { type ChangesOptions, FileChanges } from "../transport/system/file-changes.ts";
import type { BusSession } from "./bus-session.ts";
import { realDirectory } from "./directory.ts";

/** A file that never comes to rest holds up a run for this many debounce periods, and at least this long. */
const LONGEST_WAIT = { periods: 10, ms: 3000 };
/** How long what the agent did is remembered past a verdict, for changes that were still on their way. */
const LATE_CHANGE_MS = 10_000;

export interface FileWatchOptions extends Pick<ChangesOptions, "root" | "globs" | "except"> {
  debounceMs: number;
}

/** Says when a session's prompt is due again. While nothing happens it has no timer, and asks nothing of the bus. */
export class FileWatch {
  readonly files: FileChanges;
  private readonly options: FileWatchOptions;
  private unjudged?: { first: number; last: number };
  private failure?: unknown;
  private wake?: () => void;

  constructor(options: FileWatchOptions) {
    this.options = options;
    this.files = new FileChanges({
      ...options,
      onChange: () => {
        const last = performance.now();
        this.unjudged = { first: this.unjudged?.first ?? last, last };
        this.wake?.();
      },
      onError: (error) => {
        this.failure = error;
        this.wake?.();
      },
    });
  }

  /**
   * Gives the changes for each run, none for the first. The caller runs the prompt before it asks for the next. It
   * throws once the session is closed. `isRemote`: the agent's commands and clock are another host's.
   */
  async *runs(
    session: BusSession,
    { isRemote, onPassedOver }: { isRemote: boolean; onPassedOver(passed: Verdict["passedOver"][number]): void },
  ): AsyncGenerator<FileChange[]> {
    const { bus } = session.connection;
    const { spec, seq, openTurn, lastTurn } = session.state;
    const edits = new AgentEdits((path) => realDirectory(agentDirectory(spec), path));
    const log = new LogReader(bus, session.key, openTurn && lastTurn ? lastTurn.firstSeq - 1 : seq);
    const reruns = new Reruns();
    const explain = (path: string, at: number) => {
      const cause = edits.explain(join(this.options.root, path), at);
      return cause === "command" && (isRemote || spec.worktree) ? undefined : cause;
    };
    let hasNews = false;
    const catchUp = async () => {
      hasNews = false;
      for await (const record of log.toEnd()) {
        if (record.events.some(({ type }) => type === "session.closed" || type === "session.pruned"))
          throw new AcpbusError(SESSION_CLOSED.error!);
        edits.add(record);
      }
    };
    // Only a hint. A follower would poll, and keep the supervisor from leaving.
    const unsubscribe = bus.subscribe({
      subject: subjects.events(session.key),
      onMessage: () => {
        hasNews = true;
        this.wake?.();
      },
    });
    try {
      // The first run sees these anyway.
      this.files.take();
      for (let changes: FileChange[] = []; ;) {
        const startedAt = Date.now();
        yield changes;
        const endedAt = Date.now();
        await catchUp();
        reruns.ran(endedAt, { edited: edits.did("edit", startedAt), ranCommands: edits.did("command", startedAt) });
        for (changes = []; changes.length === 0;) {
          while (!(await this.settled(() => hasNews))) await catchUp();
          const takenAt = Date.now();
          const taken = this.files.take();
          this.unjudged = undefined;
          await catchUp();
          const verdict = reruns.judge(taken, explain, Date.now());
          edits.forgetBefore(takenAt - LATE_CHANGE_MS);
          verdict.passedOver.forEach(onPassedOver);
          ({ changes } = verdict);
        }
      }
    } finally {
      unsubscribe();
      this.files.close();
    }
  }

  /** Waits until files have changed and come to rest. It gives up, with false, as soon as `isInterrupted`. */
  private async settled(isInterrupted: () => boolean): Promise<boolean> {
    const { debounceMs } = this.options;
    const longest = Math.max(LONGEST_WAIT.periods * debounceMs, LONGEST_WAIT.ms);
    for (;;) {
      if (this.failure) throw this.failure;
      const { unjudged } = this;
      const left = unjudged && Math.min(unjudged.last + debounceMs, unjudged.first + longest) - performance.now();
      if (left !== undefined && left <= 0) return true;
      if (isInterrupted()) return false;
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((wake) => {
        this.wake = wake;
        if (left) timer = setTimeout(wake, Math.min(left, MAX_TIMER_MS));
      });
      clearTimeout(timer);
    }
  }
}
