import "./supervision.css";
import { inertLine } from "../../model/inert.ts";
import type { ActorNode } from "../../model/supervision.ts";
import { useTitle } from "../router.tsx";
import { useTopic } from "../socket/hooks.ts";
import { Card } from "../ui/Card.tsx";
import { counted, joined } from "../ui/format.ts";
import { Empty, Pending } from "../ui/states.tsx";
import { Actor } from "./Actor.tsx";

export function SupervisionPage() {
  const { value: hosts, failure } = useTopic("actors", {});
  useTitle("Supervision");
  if (!hosts) return <Pending failure={failure} />;
  if (hosts.length === 0)
    return (
      <Empty title="No host is up" command="acpbus supervisor start">
        Run this on a host of the farm.
      </Empty>
    );
  return (
    <div className="page trees">
      <h1 className="offscreen">Supervision</h1>
      {hosts.map(({ host, tree, sessions }, index) => (
        <Card key={index} title={inertLine(host)} tools={tree && <Summary tree={tree} />}>
          {tree ? (
            <ul className="plain-list actors">
              <Actor node={tree} depth={0} sessions={sessions} />
            </ul>
          ) : (
            <Empty title="This host did not answer">It is asked again every few seconds.</Empty>
          )}
        </Card>
      ))}
    </div>
  );
}

const flattened = (node: ActorNode): ActorNode[] => [node, ...node.children.flatMap(flattened)];

function Summary({ tree }: { tree: ActorNode }) {
  const nodes = flattened(tree);
  const restarts = nodes.reduce((sum, { restarts = 0 }) => sum + restarts, 0);
  return (
    <span className="muted small">
      {joined(
        tree.farm && `farm: ${inertLine(tree.farm)}`,
        counted(nodes.length, "actor"),
        counted(restarts, "restart"),
      )}
    </span>
  );
}
