import type { ReactNode } from "react";
import type { Failure } from "../../model/errors.ts";
import { inert } from "../../model/inert.ts";

/** In place of content: what is missing, and the command that would change that. */
export function Empty({ title, command, children }: { title: string; command?: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <h2>{title}</h2>
      {children && <p>{children}</p>}
      {command && <pre className="code">{command}</pre>}
    </div>
  );
}

/** In place of a topic's value, until it has come or once it has failed. */
export function Pending({ failure }: { failure?: Failure }) {
  if (!failure)
    return (
      <p className="empty loading" role="status">
        Loading…
      </p>
    );
  return <Empty title={inert(failure.message)}>{failure.hint && inert(failure.hint)}</Empty>;
}

export function FailureNotice({ failure }: { failure?: Pick<Failure, "message" | "hint"> }) {
  if (!failure) return null;
  return (
    <p className="notice" data-tone="bad" role="alert">
      {inert([failure.message, failure.hint].filter(Boolean).join("\n"))}
    </p>
  );
}
