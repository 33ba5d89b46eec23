import type { ToolItem } from "../../model/dashboard/timeline.ts";
import { inert, inertLine } from "../../model/inert.ts";
import { Badge } from "../ui/Badge.tsx";
import { Diff } from "../ui/Diff.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Fold } from "./Fold.tsx";

const ICONS = ["read", "edit", "search", "execute", "fetch"] as const;

export function Tool({
  tool: { title, kind, status, input, paths, output, diffs },
  index,
}: {
  tool: ToolItem;
  index: number;
}) {
  const summary = (
    <>
      <Icon name={ICONS.find((name) => name === kind) ?? "tool"} />
      <span className="clip">{inertLine(title)}</span>
      {status !== "completed" && <Badge state={status} />}
    </>
  );
  const subject = diffs.length > 0 ? undefined : (input ?? paths.join("\n"));
  return (
    <Fold index={index} summary={summary} startsOpen={diffs.length > 0 || status === "failed"}>
      {(subject || output || diffs.length > 0) && (
        <>
          {subject && <pre className="code muted">{inert(kind === "execute" ? `$ ${subject}` : subject)}</pre>}
          {diffs.map((diff, at) => (
            <Diff key={at} {...diff} />
          ))}
          {output && <pre className="code">{inert(output)}</pre>}
        </>
      )}
    </Fold>
  );
}
