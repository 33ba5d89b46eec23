import "./timeline.css";
import { useCallback, useRef, useState } from "react";
import { Virtuoso } from "react-virtuoso";
import type { Items } from "../socket/hooks.ts";
import { Boundary } from "../ui/Boundary.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Folds } from "./Fold.tsx";
import { Item } from "./Item.tsx";

const NEAR_END_PX = 8;

/**
 * A conversation, of which only what is in view is drawn. It fills a flex column, and follows the end until the reader
 * scrolls away. With `startAt`, it opens at that place instead.
 */
export function Timeline({ items, startAt }: { items: Items; startAt?: number }) {
  const [folds] = useState(() => new Map<number, boolean>());
  const [isAway, setAway] = useState(false);
  const scroller = useRef<HTMLElement>(null);
  const position = useRef({ follows: startAt === undefined, top: 0 });
  const [start] = useState(startAt ?? { index: "LAST" as const, align: "end" as const });

  const keepScroller = useCallback((element: unknown) => void (scroller.current = element as HTMLElement), []);
  const toEnd = () => scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  function onScroll() {
    const { scrollTop: top, scrollHeight, clientHeight } = scroller.current!;
    const isAtEnd = scrollHeight - top - clientHeight < NEAR_END_PX;
    // Growth also leaves the end behind, but only the reader moves up.
    const follows = isAtEnd || (position.current.follows && top >= position.current.top);
    position.current = { follows, top };
    setAway(!follows);
  }
  function follow() {
    position.current.follows = true;
    toEnd();
  }

  return (
    <div className="timeline">
      <Folds value={folds}>
        <Virtuoso
          role="region"
          aria-label="Transcript"
          totalCount={items.length}
          initialTopMostItemIndex={start}
          increaseViewportBy={400}
          scrollerRef={keepScroller}
          onScroll={onScroll}
          totalListHeightChanged={() => position.current.follows && requestAnimationFrame(toEnd)}
          itemContent={(index) => (
            <div className="timeline-row" data-type={items[index]?.type ?? "absent"}>
              <Boundary>{items[index] && <Item item={items[index]} index={index} />}</Boundary>
            </div>
          )}
        />
      </Folds>
      {isAway && (
        <button className="button to-end" onClick={follow}>
          <Icon name="down" /> Latest
        </button>
      )}
    </div>
  );
}
