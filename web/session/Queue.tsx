import type { SessionView } from "../../model/dashboard/api.ts";
import { inertLine } from "../../model/inert.ts";
import { useCall, useConnection } from "../socket/hooks.ts";
import { formatCount } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { FailureNotice } from "../ui/states.tsx";

export function Queue({ id, queue, queueDepth }: SessionView) {
  const { readOnly } = useConnection();
  const { run, failure, isDisabled } = useCall("cancel");
  if (queue.length === 0) return null;
  return (
    <section className="queue" aria-label="Queue">
      <h2 className="muted small">{formatCount(Math.max(queueDepth, queue.length))} queued</h2>
      <FailureNotice failure={failure} />
      <ol className="plain-list">
        {queue.map(({ requestId, text }) => (
          <li key={requestId} className="row">
            <span className="clip grow">{inertLine(text)}</span>
            {!readOnly && (
              <button
                className="button quiet"
                aria-label={`Cancel: ${inertLine(text)}`}
                title="Cancel"
                disabled={isDisabled}
                onClick={() => run({ id, requestId })}
              >
                <Icon name="cross" />
              </button>
            )}
          </li>
        ))}
        {queueDepth > queue.length && <li className="muted">and {formatCount(queueDepth - queue.length)} more</li>}
      </ol>
    </section>
  );
}
