import type { RunHead, RunPatch } from "../../model/dashboard/runs.ts";
import { History } from "../../model/dashboard/runs/history.ts";
import type { Plan } from "../../model/dashboard/runs/plan.ts";
import { type Followed, useFold } from "../socket/hooks.ts";

interface FollowedRun {
  head: RunHead;
  plan: Plan;
  /** It grows in place, so that a patch costs the same however long the run is. */
  history: History;
}

export const useRun = (runId: string | undefined): Followed<FollowedRun> => useFold("run", { runId }, patched);

/** React may apply a patch twice, which does no harm. */
function patched(known: FollowedRun | undefined, { from, moments, head, plan: sent }: RunPatch): FollowedRun {
  // A resume or a reconnect sends the same plan again, and that must not move the drawing.
  const plan = sent && JSON.stringify(sent) !== JSON.stringify(known?.plan) ? sent : known!.plan;
  const history = known && from > 0 && plan === known.plan ? known.history : new History(plan);
  if (history !== known?.history) for (const moment of known?.history.moments.slice(0, from) ?? []) history.add(moment);
  for (const moment of moments.slice(history.moments.length - from)) history.add(moment);
  return { head: head ?? known!.head, plan, history };
}
