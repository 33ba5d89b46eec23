import type { HostInfo } from "../../model/farm/host-info.ts";
import { inertLine } from "../../model/inert.ts";
import { Ago } from "../ui/Ago.tsx";
import { Badge } from "../ui/Badge.tsx";
import { Card } from "../ui/Card.tsx";
import { joined } from "../ui/format.ts";
import { Meter } from "../ui/Meter.tsx";

export function Hosts({ hosts }: { hosts: HostInfo[] }) {
  return (
    <Card title="Hosts" count={hosts.length}>
      <ul className="plain-list rows">
        {hosts.map(({ id, name, role, state, offer, load, lastContact }) => (
          <li key={id} className="stack tight">
            <div className="row">
              <strong className="clip">{inertLine(name ?? "Unused invite")}</strong>
              <span className="muted small clip grow">{inertLine(joined(role, offer?.pools.join(", ")))}</span>
              <Badge state={state} />
            </div>
            {load && (
              <>
                <Meter label="Slots in use" value={load.agents} faint={load.idle} max={load.slots} />
                <div className="muted small">
                  {joined(
                    `${load.agents} of ${load.slots} slots`,
                    load.idle > 0 && `${load.idle} idle`,
                    load.waiting > 0 && `${load.waiting} waiting for one`,
                  )}
                </div>
              </>
            )}
            {state === "offline" && (
              <div className="muted small">
                Last heard <Ago at={lastContact} />
              </div>
            )}
          </li>
        ))}
      </ul>
    </Card>
  );
}
