import type { Caller, Tether, Work } from "../../model/commands.ts";
import type { Owner } from "../../model/events.ts";
import type { SessionSpec, SessionState } from "../../model/session.ts";
import type { Bus } from "../../transport/bus/bus.ts";

/** A bus on which this supervisor owns sessions: its own, or its farm's. */
export interface Site {
  readonly bus: Bus;
  readonly owner: Owner;
  /** The clock that inbox entries are dated by. */
  now(): number;
  isPresent(tether: Tether): boolean;
  /** Makes work that came with no caller fit to run here, or throws the refusal. */
  admit(work: Work, spec: SessionSpec): Promise<Work & { caller: Caller }>;
  /** Absent where a session has no other possible owner. */
  readonly rivals?: {
    /** Tells the others, before the log is read for a claim. */
    announce(key: string): Promise<void>;
    isHeld(key: string, state: SessionState): Promise<boolean>;
    letGo(key: string): void;
  };
}
