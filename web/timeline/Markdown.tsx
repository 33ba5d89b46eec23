import "./markdown.css";
import { memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { inert } from "../../model/inert.ts";
import { OutsideLink } from "../ui/OutsideLink.tsx";

interface Node {
  value?: string;
  children?: Node[];
}

/** After parsing, since a character reference can spell any character. */
function makeInert(node: Node): void {
  if (node.value) node.value = inert(node.value);
  node.children?.forEach(makeInert);
}

const PLUGINS = { remarkPlugins: [remarkGfm], rehypePlugins: [() => makeInert] };

const COMPONENTS: Components = {
  a: ({ href, children }) => <OutsideLink url={href}>{children as ReactNode}</OutsideLink>,
  img: ({ src, alt }) => <OutsideLink url={src}>[image{alt && `: ${inert(alt)}`}]</OutsideLink>,
};

/** Raw HTML is shown as its source, and an image as a link to it. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  return (
    <div className="markdown">
      <ReactMarkdown {...PLUGINS} components={COMPONENTS}>
        {text}
      </ReactMarkdown>
    </div>
  );
});
