import { Empty } from "../ui/states.tsx";

/** With no `runId`, the run directory that the command named. */
export default function RunPage({ runId }: { runId?: string }) {
  return <Empty title={runId ?? "Replay"} />;
}
