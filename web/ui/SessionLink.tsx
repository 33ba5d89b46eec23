import { Link, sessionPath } from "../router.tsx";
import { useSessionName } from "./session-name.ts";

export function SessionLink({ id, turn }: { id: string; turn?: string }) {
  return <Link to={sessionPath(id, turn)}>{useSessionName(id) ?? `session ${id.slice(0, 8)}`}</Link>;
}
