import { type UIEvent, useEffect, useRef, useState } from "react";

const NEAR_END_PX = 2;
/** A scroll this soon after a wheel, key or finger is the reader's. Any other is the list settling its rows. */
const GESTURE_MS = 1000;

/** Keeps a scroller at its end, until the reader moves up. */
export function useFollowing() {
  const [scroller, setScroller] = useState<HTMLElement | null>(null);
  const [isAway, setAway] = useState(false);
  const now = useRef({ follows: true, top: 0, gestureEnds: 0 }).current;

  const keepUp = () => requestAnimationFrame(() => now.follows && scroller?.scrollTo({ top: scroller.scrollHeight }));
  function follow(follows: boolean) {
    now.follows = follows;
    setAway(!follows);
    keepUp();
  }
  function onScroll({ currentTarget: { scrollTop: top, scrollHeight, clientHeight } }: UIEvent) {
    const hasLeft = top < now.top && performance.now() < now.gestureEnds;
    now.top = top;
    follow(scrollHeight - top - clientHeight < NEAR_END_PX || (now.follows && !hasLeft));
  }
  useEffect(() => {
    const resizes = new ResizeObserver(keepUp);
    if (scroller) resizes.observe(scroller);
    return () => resizes.disconnect();
  }, [scroller]);

  const gesture = (ms: number) => () => void (now.gestureEnds = performance.now() + ms);
  const brief = gesture(GESTURE_MS);
  return {
    isAway,
    follow,
    listProps: {
      scrollerRef: setScroller as (element: unknown) => void,
      totalListHeightChanged: keepUp,
      onScroll,
      onWheel: brief,
      onTouchMove: brief,
      onKeyDown: brief,
      // A scroll bar is held for any length of time.
      onPointerDown: gesture(Infinity),
      onPointerUp: brief,
      onPointerCancel: brief,
    },
  };
}
