import { useEffect, useState } from "react";
import type { SessionRow } from "../../model/dashboard/api.ts";
import { inertLine } from "../../model/inert.ts";
import { socket } from "../socket/socket.ts";

type Named = Pick<SessionRow, "id" | "cwd" | "name" | "title">;

export const sessionName = ({ id, cwd, name, title }: Named): string =>
  inertLine(name || title || cwd.split("/").at(-1) || id);

const known = new Map<string, string>();

/** For a link to another session. It is asked for once, and stays unknown if that session has gone. */
export function useSessionName(id: string): string | undefined {
  const [, learn] = useState<string>();
  useEffect(() => {
    if (known.has(id)) return;
    const onValue = (row: SessionRow) => {
      known.set(id, sessionName(row));
      learn(id);
      stop();
    };
    const stop = socket.subscribe("session", { id }, { onValue, onFailure: () => stop() });
    return stop;
  }, [id]);
  return known.get(id);
}
