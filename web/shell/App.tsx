import "./shell.css";
import { lazy, Suspense, useEffect, useRef } from "react";
import { OverviewPage } from "../overview/OverviewPage.tsx";
import { Link, usePath } from "../router.tsx";
import { SessionPage } from "../session/SessionPage.tsx";
import { useConnection } from "../socket/hooks.ts";
import { SupervisionPage } from "../supervision/SupervisionPage.tsx";
import { Boundary } from "../ui/Boundary.tsx";
import { Empty, Pending } from "../ui/states.tsx";
import { Header } from "./Header.tsx";

const RunPage = lazy(() => import("../runs/RunPage.tsx"));

const OUTAGES: Record<string, string> = {
  lost: "The dashboard's server does not answer. This page will catch up when it does.",
  busDown: "The bus does not answer. This page will catch up when it is back.",
};

export function App() {
  const path = usePath();
  const { state } = useConnection();
  const main = useRef<HTMLElement>(null);
  // The link that was followed has gone, and the keyboard's place with it.
  useEffect(() => main.current!.focus(), [path]);
  return (
    <div className="shell">
      <Header />
      {OUTAGES[state] && (
        <p className="outage" data-tone="warn" role="alert">
          {OUTAGES[state]}
        </p>
      )}
      <main key={path} ref={main} tabIndex={-1}>
        <Boundary>
          <Suspense fallback={<Pending />}>
            {state === "noKey" || state === "wrongKey" ? <Locked hadKey={state === "wrongKey"} /> : pageAt(path)}
          </Suspense>
        </Boundary>
      </main>
    </div>
  );
}

function pageAt(path: string) {
  const [, section, id] = /^\/(\w+)\/([\w.-]+)$/.exec(path) ?? [];
  if (path === "/") return <OverviewPage />;
  if (path === "/supervision") return <SupervisionPage />;
  if (section === "sessions") return <SessionPage id={id!} />;
  if (path === "/replay") return <RunPage />;
  if (section === "runs") return <RunPage runId={id} />;
  return (
    <Empty title="There is no such page">
      <Link to="/">Go to the overview</Link>
    </Empty>
  );
}

function Locked({ hadKey }: { hadKey: boolean }) {
  return (
    <Empty title={hadKey ? "This key is no longer valid" : "This page needs its key"} command="acpbus ui">
      Each run of the dashboard has a key of its own. Open the whole address that this command printed, or run it again.
    </Empty>
  );
}
