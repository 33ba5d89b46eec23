import { Store, useStore } from "../store.ts";

const TICK_MS = 15_000;
const ticks = new Store(0);
setInterval(() => ticks.set(ticks.value + 1), TICK_MS);

const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function Ago({ at }: { at: number | string }) {
  useStore(ticks);
  const date = new Date(at);
  const minutes = Math.floor((Date.now() - date.getTime()) / 60_000);
  if (Number.isNaN(minutes)) return null;
  const [count, unit] = minutes < 60 ? [minutes, "min"] : minutes < 1440 ? [minutes / 60, "h"] : [minutes / 1440, "d"];
  return (
    <time dateTime={date.toISOString()} title={exact.format(date)}>
      {minutes < 1 ? "just now" : `${Math.floor(count)} ${unit} ago`}
    </time>
  );
}
