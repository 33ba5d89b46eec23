import type { ReactNode } from "react";

/** For an address that an agent gave. Anything but a web address stays text. */
export function OutsideLink({ url = "", children }: { url?: string; children: ReactNode }) {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) return <span>{children}</span>;
  const { href } = new URL(url);
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
