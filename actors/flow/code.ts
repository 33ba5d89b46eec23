import type { FlowEvent, Stored } from "../../model/flow/events.ts";
import type { CallbackName, Graph } from "../../model/flow/graph.ts";
import type { FlowPermissions, RunShell } from "../../model/flow/types.ts";

/** One of the flow's functions, and what it is called with besides its context. */
export interface Call {
  address: string;
  name: CallbackName;
  scope: string;
  /** For `parse` the reply or the command's result, and for a condition the step's output. */
  first?: Stored;
  /** It is an action's, and so gets `runShell`. */
  acts?: boolean;
}

export interface CallOptions {
  signal: AbortSignal;
  runShell?: RunShell;
}

/** An `input` is checked, and the title is made of it. `probe` finds out which labels each condition holds for. */
export interface Purpose {
  input?: Stored;
  probe?: boolean;
}

export interface Loaded {
  name: string;
  title?: string;
  graph: Graph;
  digest: string;
  permissions?: FlowPermissions;
}

/** Where the user's code runs: in child processes, or for `FlowRunner` in this one. */
export interface Code {
  load(purpose: Purpose, signal: AbortSignal): Promise<Loaded>;
  /** Settles only when what the function started has gone. */
  call(call: Call, options: CallOptions): Promise<Stored>;
  /** Each event of the run, in order, so that a function's context is up to date. */
  tell(event: FlowEvent): void;
  close(): Promise<void>;
}
