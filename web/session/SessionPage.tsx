import "./session.css";
import { useState } from "react";
import type { SessionView } from "../../model/dashboard/api.ts";
import { inertLine } from "../../model/inert.ts";
import { Approval } from "../approvals/Approval.tsx";
import { Link, useQuery, useTitle } from "../router.tsx";
import { useConnection, useTimeline, useTopic } from "../socket/hooks.ts";
import { Timeline } from "../timeline/Timeline.tsx";
import { Badge } from "../ui/Badge.tsx";
import { Boundary } from "../ui/Boundary.tsx";
import { Icon } from "../ui/Icon.tsx";
import { sessionName } from "../ui/session-name.ts";
import { Empty, Pending } from "../ui/states.tsx";
import { Composer } from "./Composer.tsx";
import { Details } from "./Details.tsx";
import { Queue } from "./Queue.tsx";

export function SessionPage({ id }: { id: string }) {
  const { value: session, failure } = useTopic("session", { id });
  useTitle(!session ? "Session" : `${session.state === "asking" ? "(!) " : ""}${sessionName(session)}`);
  const [showsDetails, showDetails] = useState(false);
  const { readOnly } = useConnection();
  if (failure) return <Pending failure={failure} />;
  return (
    <div className="session" data-shows={showsDetails ? "details" : "conversation"}>
      <header className="row">
        <Link to="/" className="button quiet" aria-label="Back to the overview">
          <Icon name="back" />
        </Link>
        {session && <Heading {...session} />}
        <button
          className="button quiet details-toggle"
          aria-pressed={showsDetails}
          onClick={() => showDetails(!showsDetails)}
        >
          Details
        </button>
      </header>
      <div className="conversation">
        <Transcript id={id} />
        {session && (
          <div className="dock stack tight">
            {session.approvals.length > 0 && (
              <div className="card rows asked">
                {session.approvals.map((row) => (
                  <Boundary key={row.question.id}>
                    <Approval row={row} />
                  </Boundary>
                ))}
              </div>
            )}
            <Queue {...session} />
            {!readOnly && session.state !== "closed" && <Composer {...session} />}
          </div>
        )}
      </div>
      <aside aria-label="Details">
        <Boundary>{session && <Details {...session} />}</Boundary>
      </aside>
    </div>
  );
}

function Heading(session: SessionView) {
  return (
    <>
      <h1 className="clip">{sessionName(session)}</h1>
      <Badge state={session.state} />
      <span className="muted clip grow wide-only">{session.name && inertLine(session.title ?? "")}</span>
    </>
  );
}

function Transcript({ id }: { id: string }) {
  const [query, change] = useQuery();
  const turn = query.get("turn") ?? undefined;
  const { value: items, failure } = useTimeline("timeline", { id, requestId: turn });
  return (
    <>
      {turn && (
        <p className="one-turn muted small">
          Only one turn is shown.{" "}
          <button className="button quiet" onClick={() => change({ turn: undefined })}>
            Show the whole session
          </button>
        </p>
      )}
      {!items ? (
        <Pending failure={failure} />
      ) : items.length === 0 ? (
        <Empty title="Nothing has been said yet">Prompts and replies appear here as they happen.</Empty>
      ) : (
        <Timeline key={turn} items={items} />
      )}
    </>
  );
}
