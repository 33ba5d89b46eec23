import type { ReactNode } from "react";
import { formatCount } from "./format.ts";

interface Props {
  title: string;
  count?: number;
  tools?: ReactNode;
  children: ReactNode;
}

export function Card({ title, count, tools, children }: Props) {
  return (
    <section className="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span className="muted grow count">{count ? formatCount(count) : null}</span>
        {tools}
      </header>
      {children}
    </section>
  );
}
