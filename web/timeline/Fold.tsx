import { createContext, type ReactNode, use, useState } from "react";
import { Icon } from "../ui/Icon.tsx";

/** What the reader has opened or closed, by place. It outlasts the rows, which come and go with scrolling. */
export const Folds = createContext(new Map<number, boolean>());

interface Props {
  index: number;
  summary: ReactNode;
  startsOpen?: boolean;
  children?: ReactNode;
}

export function Fold({ index, summary, startsOpen = false, children }: Props) {
  const folds = use(Folds);
  const [chosen, choose] = useState(folds.get(index));
  const isOpen = chosen ?? startsOpen;
  const toggle = () => (folds.set(index, !isOpen), choose(!isOpen));
  return (
    <div className="fold">
      <button className="fold-head row" aria-expanded={isOpen} disabled={!children} onClick={toggle}>
        <Icon name="chevron" />
        {summary}
      </button>
      {isOpen && children && <div className="fold-body stack tight">{children}</div>}
    </div>
  );
}
