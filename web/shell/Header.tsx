import { Link, usePath } from "../router.tsx";
import { useConnection } from "../socket/hooks.ts";
import type { Connection } from "../socket/socket.ts";
import { Badge, type Tone } from "../ui/Badge.tsx";
import { ThemeToggle } from "./ThemeToggle.tsx";

const VIEWS = [
  ["/", "Overview"],
  ["/supervision", "Supervision"],
] as const;

const STATES: Record<Connection["state"], [string, Tone]> = {
  connecting: ["connecting", "plain"],
  live: ["live", "good"],
  busDown: ["bus down", "warn"],
  lost: ["offline", "bad"],
  noKey: ["locked", "plain"],
  wrongKey: ["locked", "plain"],
};

export function Header() {
  const path = usePath();
  const { state, readOnly, version } = useConnection();
  const [label, tone] = STATES[state];
  return (
    <header className="top row">
      <Link to="/" className="brand row" title={version && `acpbus ${version}`} aria-label="acpbus">
        <img src="/icon.svg" alt="" width={22} height={22} />
        <span className="wide-only">acpbus</span>
      </Link>
      <nav className="grow">
        {VIEWS.map(([to, name]) => (
          <Link key={to} to={to} aria-current={to === path ? "page" : undefined}>
            {name}
          </Link>
        ))}
      </nav>
      {version && readOnly && <span className="muted small wide-only">read-only</span>}
      <span role="status" aria-label="Connection" className="row">
        <Badge state={label} tone={tone} />
      </span>
      <ThemeToggle />
    </header>
  );
}
