/** One machine in a supervisor's tree, as `supervisor status` shows it. */
export interface ActorNode {
  id: string;
  machine: string;
  state: string;
  /** For a keeper: how much of its restart budget is used. */
  restarts?: number;
  children: ActorNode[];
}
