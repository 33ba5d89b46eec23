import { memo } from "react";
import type { TimelineItem } from "../../model/dashboard/timeline.ts";
import { inert, inertLine } from "../../model/inert.ts";
import { Ago } from "../ui/Ago.tsx";
import { Badge } from "../ui/Badge.tsx";
import { formatCompact, formatCost, formatDuration, formatTokens, joined } from "../ui/format.ts";
import { Icon } from "../ui/Icon.tsx";
import { SessionLink } from "../ui/SessionLink.tsx";
import { FailureNotice } from "../ui/states.tsx";
import { Fold } from "./Fold.tsx";
import { Markdown } from "./Markdown.tsx";
import { Tool } from "./Tool.tsx";

type Of<Type> = { item: Extract<TimelineItem, { type: Type }> };

const TONES = { info: "plain", warning: "warn", error: "bad" };
const PREVIEW_CHARS = 200;

export const Item = memo(function Item({ item, index }: { item: TimelineItem; index: number }) {
  switch (item.type) {
    case "prompt":
      return <Prompt item={item} />;
    case "text":
      return <Markdown text={item.text} />;
    case "thought": {
      const preview = inertLine(item.text.slice(0, PREVIEW_CHARS).replaceAll("**", ""));
      const summary = (
        <>
          <span className="muted">Thinking</span>
          <span className="muted clip preview">{preview}</span>
        </>
      );
      return (
        item.text && (
          <Fold index={index} summary={summary}>
            <Markdown text={item.text} />
          </Fold>
        )
      );
    }
    case "tool":
      return <Tool tool={item} index={index} />;
    case "plan":
      return <Plan item={item} />;
    case "note":
      return (
        <p className="notice small" data-tone={TONES[item.level]}>
          {inert(item.text)}
        </p>
      );
    case "delegation":
      return (
        <p className="row muted delegation">
          <Icon name="branch" />
          <span className="clip">
            Delegated to <SessionLink id={item.session} turn={item.child} />
          </span>
        </p>
      );
    case "end":
      return <End item={item} />;
  }
});

function Prompt({ item: { text, at, parent } }: Of<"prompt">) {
  return (
    <div className="prompt">
      <div className="row small muted">
        <strong>Prompt</strong>
        {parent && (
          <span className="clip">
            from <SessionLink id={parent} />
          </span>
        )}
        <span className="grow" />
        <Ago at={at} />
      </div>
      <p>{inert(text)}</p>
    </div>
  );
}

function Plan({ item: { entries, markdown } }: Of<"plan">) {
  const done = entries.filter(({ status }) => status === "completed").length;
  return (
    <section className="plan stack tight" aria-label="Plan">
      <div className="row small muted">
        <strong className="grow">Plan</strong>
        {entries.length > 0 && `${done} of ${entries.length} done`}
      </div>
      {markdown && <Markdown text={markdown} />}
      <ol className="plain-list">
        {entries.map(({ content, status }, index) => (
          <li key={index} data-status={status}>
            <Icon name={status === "completed" ? "check" : status === "in_progress" ? "dot" : "circle"} />
            <span className="offscreen">{status}: </span>
            {inertLine(String(content))}
          </li>
        ))}
      </ol>
    </section>
  );
}

function End({ item: { status, stopReason, error, usage, cost, delegated, durationMs } }: Of<"end">) {
  const kinds = [
    [usage?.inputTokens, "in"],
    [usage?.outputTokens, "out"],
    [usage?.cachedReadTokens, "cached"],
  ] as const;
  const spentBelow = joined(
    delegated?.tokens && `${formatTokens(delegated.tokens)} tokens`,
    formatCost(delegated?.cost),
  );
  return (
    <div className="stack tight">
      <FailureNotice failure={error} />
      <div className="row wrap small muted turn-end">
        <Badge state={status} />
        {joined(
          status === "completed" && stopReason !== "end_turn" && stopReason && inertLine(stopReason),
          durationMs !== undefined && formatDuration(durationMs),
          usage && `${formatTokens(usage)} tokens`,
          kinds.flatMap(([count, kind]) => (count ? `${formatCompact(count)} ${kind}` : [])).join(", "),
          cost && formatCost({ [cost.currency]: cost.amount }),
          spentBelow && `delegated: ${spentBelow}`,
        )}
      </div>
    </div>
  );
}
