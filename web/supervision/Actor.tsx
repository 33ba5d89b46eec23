import { type CSSProperties, useState } from "react";
import type { HostActors } from "../../model/dashboard/api.ts";
import { inertLine } from "../../model/inert.ts";
import type { ActorNode } from "../../model/supervision.ts";
import { Link, sessionPath } from "../router.tsx";
import { Badge, type Tone } from "../ui/Badge.tsx";
import { counted } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { sessionName } from "../ui/session-name.ts";

/** With more siblings than this, only those in trouble start open. */
const FEW = 12;

const TONES: [RegExp, Tone][] = [
  [/backingOff|recovering|draining|cancelling|terminating|killing/, "warn"],
  [/prompting|starting|spawning|initializing|configuring/, "busy"],
  [/serving|running|ready|^up/, "good"],
];

const hasTrouble = (node: ActorNode): boolean => Boolean(node.lastError) || node.children.some(hasTrouble);

interface Props {
  node: ActorNode;
  depth: number;
  sessions: HostActors["sessions"];
  isCrowded?: boolean;
}

export function Actor({ node, depth, sessions, isCrowded }: Props) {
  const { id, machine, state, restarts, lastError, children } = node;
  const [chosen, choose] = useState<boolean>();
  const isOpen = chosen ?? (!isCrowded || hasTrouble(node));
  const session = Object.hasOwn(sessions, id) ? sessions[id] : undefined;
  return (
    <li>
      <div className="actor" style={{ "--depth": depth } as CSSProperties}>
        <div className="row">
          <button
            className="button quiet"
            aria-label={`Under ${inertLine(machine)} ${inertLine(id)}`}
            aria-expanded={isOpen}
            disabled={children.length === 0}
            onClick={() => choose(!isOpen)}
          >
            <Icon name="chevron" />
          </button>
          <strong>{inertLine(machine)}</strong>
          {session ? (
            <Link className="clip" to={sessionPath(session.id)}>
              {sessionName(session)}
            </Link>
          ) : (
            id !== machine && id !== "child" && <span className="muted mono clip">{inertLine(id)}</span>
          )}
        </div>
        <div className="row">
          <Badge state={state} tone={TONES.find(([states]) => states.test(state))?.[1] ?? "plain"} />
        </div>
        {Boolean(restarts || lastError) && (
          <p className="small trouble">
            {restarts ? <strong>{counted(restarts, "restart")} </strong> : null}
            {lastError && inertLine(lastError)}
          </p>
        )}
      </div>
      {isOpen && children.length > 0 && (
        <ul className="plain-list">
          {children.map((child) => (
            <Actor
              key={child.id}
              node={child}
              depth={depth + 1}
              sessions={sessions}
              isCrowded={children.length > FEW}
            />
          ))}
        </ul>
      )}
    </li>
  );
}
