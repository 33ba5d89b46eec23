import { useEffect, useEffectEvent, useState } from "react";
import type { Moment } from "../../model/dashboard/runs.ts";
import { useQuery } from "../router.tsx";

export const SPEEDS = [1, 4, 16, 64];
/** A moment lasts as long as it did, within these bounds. */
const [SHORTEST_MS, LONGEST_MS] = [250, 1200];
/** Browsers refuse an address that changes with every frame. */
const ADDRESS_DELAY_MS = 300;

export type Player = ReturnType<typeof usePlayer>;

/** The position on the timeline. Until one is chosen, and whenever that is the last, it follows the run's end. */
export function usePlayer(moments: readonly Moment[]) {
  const [query, changeQuery] = useQuery();
  const [chosen, choose] = useState(() => (/^\d+$/.test(query.get("at") ?? "") ? Number(query.get("at")) : undefined));
  const [isPlaying, setPlaying] = useState(false);
  const [speed, setSpeed] = useState(1);
  const last = moments.length - 1;
  const position = Math.min(chosen ?? last, last);

  const moveTo = (to: number) => choose(to < last ? Math.max(to, 0) : undefined);
  const seek = (to: number) => (setPlaying(false), moveTo(to));
  function toggle() {
    if (!isPlaying && position === last) moveTo(0);
    setPlaying(!isPlaying);
  }

  useEffect(() => {
    const timer = setTimeout(() => changeQuery({ at: chosen?.toString() }), ADDRESS_DELAY_MS);
    return () => clearTimeout(timer);
  }, [chosen]);

  /** Gives the time that is left over. */
  const advance = useEffectEvent((ms: number) => {
    let to = position;
    for (; to < last; to++) {
      const lasts = Math.min(Math.max(moments[to + 1]!.at - moments[to]!.at, SHORTEST_MS), LONGEST_MS) / speed;
      if (ms < lasts) break;
      ms -= lasts;
    }
    moveTo(to);
    if (to >= last) setPlaying(false);
    return ms;
  });
  useEffect(() => {
    if (!isPlaying) return;
    let [before, owed] = [performance.now(), 0];
    let frame = requestAnimationFrame(function tick(now) {
      // A hidden tab gets no frames, and must not jump ahead when it is shown again.
      owed = advance(owed + Math.min(now - before, SHORTEST_MS));
      [before, frame] = [now, requestAnimationFrame(tick)];
    });
    return () => cancelAnimationFrame(frame);
  }, [isPlaying]);

  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const target = event.target as HTMLElement;
    // These use the keys themselves.
    if (event.metaKey || event.ctrlKey || event.altKey || target.closest("textarea, select, form, aside")) return;
    const stride = event.shiftKey ? 10 : 1;
    const to = { ArrowLeft: position - stride, ArrowRight: position + stride, Home: 0, End: last }[event.key];
    if (to !== undefined) seek(to);
    else if (event.key === "k" || (event.key === " " && !target.closest("button"))) toggle();
    else return;
    event.preventDefault();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);

  return { position, last, follows: chosen === undefined, isPlaying, speed, seek, toggle, setSpeed };
}
