/** One machine in a supervisor's tree, as `supervisor status` shows it. */
export interface ActorNode {
  id: string;
  machine: string;
  state: string;
  /** For a keeper: how much of its restart budget is used. */
  restarts?: number;
  /** For the root: how it stands with its farm. */
  farm?: string;
  children: ActorNode[];
}
