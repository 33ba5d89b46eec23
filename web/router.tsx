import { type ComponentProps, type MouseEvent, useEffect, useMemo } from "react";
import { inertLine } from "../model/inert.ts";
import { Store, useStore } from "./store.ts";

const here = () => location.pathname + location.search;
const address = new Store(here());
addEventListener("popstate", () => address.set(here()));

export function navigate(to: string, { replace = false } = {}): void {
  history[replace || to === here() ? "replaceState" : "pushState"](null, "", to);
  address.set(here());
}

export const usePath = (): string => useStore(address).split("?", 1)[0]!;

/** The address's query, and a way to change some of it that adds nothing to the history. An empty value is removed. */
export function useQuery(): [URLSearchParams, typeof changeQuery] {
  const current = useStore(address);
  return [useMemo(() => new URL(current, location.origin).searchParams, [current]), changeQuery];
}

export function changeQuery(changes: Record<string, string | undefined>): void {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  navigate(url.pathname + url.search, { replace: true });
}

export function Link({ to, ...rest }: { to: string } & ComponentProps<"a">) {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a {...rest} href={to} onClick={follow} />;
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${inertLine(title)} · acpbus`), [title]);
}

/** With `turn`, a request id, only that turn is shown. */
export const sessionPath = (id: string, turn?: string): string =>
  `/sessions/${encodeURIComponent(id)}${turn ? `?${new URLSearchParams({ turn })}` : ""}`;

export const runPath = (runId: string): string => `/runs/${encodeURIComponent(runId)}`;
