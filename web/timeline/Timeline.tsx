import "./timeline.css";
import { type KeyboardEvent, useRef, useState } from "react";
import { Virtuoso, type VirtuosoHandle } from "react-virtuoso";
import type { Items } from "../socket/hooks.ts";
import { Boundary } from "../ui/Boundary.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Folds } from "./Fold.tsx";
import { useFollowing } from "./following.ts";
import { Item } from "./Item.tsx";

const END = { index: "LAST", align: "end" } as const;
/** Left to itself the list guesses from the last row, which is a short one, and draws dozens of long ones. */
const GUESSED_ROW_PX = 160;

/** A conversation, of which only what is in view is drawn. It fills a flex column, and follows its own end. */
export const Timeline = ({ items }: { items: Items }) => <List key={String(items.isPreview)} items={items} />;

function List({ items }: { items: Items }) {
  const [folds] = useState(() => new Map<number, boolean>());
  const list = useRef<VirtuosoHandle>(null);
  const { isAway, follow, listProps } = useFollowing();

  // The browser's own animation would draw every row on the way, and be stopped by their changing heights.
  function jump(event: KeyboardEvent) {
    if (event.key !== "Home" && event.key !== "End") return;
    event.preventDefault();
    follow(event.key === "End" || !hasScrolled(event));
    if (event.key === "Home") list.current!.scrollToIndex(0);
  }

  return (
    <div className="timeline" onKeyDown={jump}>
      <Folds value={folds}>
        <Virtuoso
          {...listProps}
          ref={list}
          role="region"
          aria-label="Transcript"
          totalCount={items.length}
          initialTopMostItemIndex={END}
          defaultItemHeight={GUESSED_ROW_PX}
          increaseViewportBy={400}
          itemContent={(index) => (
            <div className="timeline-row" data-type={items[index]?.type ?? "absent"}>
              <Boundary>{items[index] && <Item item={items[index]} index={index} />}</Boundary>
            </div>
          )}
        />
      </Folds>
      {items.isPreview && (
        <p className="earlier muted small loading" role="status">
          Reading what came before…
        </p>
      )}
      {isAway && (
        <button className="button to-end" onClick={() => follow(true)}>
          <Icon name="down" /> Latest
        </button>
      )}
    </div>
  );
}

const hasScrolled = ({ currentTarget }: KeyboardEvent) => currentTarget.firstElementChild!.scrollTop > 0;
