import "./diff.css";
import { structuredPatch } from "diff";
import { useMemo, useState } from "react";
import { inert, inertLine } from "../../model/inert.ts";
import { counted } from "./format.ts";

const FIRST_LINES = 200;
/** Comparing takes time by the square of this. */
const MAX_EDITS = 1000;
const TONES: Record<string, string> = { "+": "good", "-": "bad" };

interface Line {
  sign: string;
  text: string;
  number?: number;
}

export function Diff({ path, oldText, newText }: { path: string; oldText: string; newText: string }) {
  const lines = useMemo(() => linesOf(oldText, newText), [oldText, newText]);
  const [showsAll, showAll] = useState(false);
  const count = (wanted: string) => lines.filter(({ sign }) => sign === wanted).length;
  return (
    <figure className="diff mono">
      <figcaption className="row">
        <span className="grow">{inertLine(path)}</span>
        <span data-tone="good">+{count("+")}</span>
        <span data-tone="bad">−{count("-")}</span>
      </figcaption>
      <div className="diff-lines">
        {(showsAll ? lines : lines.slice(0, FIRST_LINES)).map(({ sign, text, number }, index) => (
          <div key={index} data-tone={TONES[sign]} data-number={number} data-sign={sign}>
            {sign === "+" ? (
              <ins>{inert(text)}</ins>
            ) : sign === "-" ? (
              <del>{inert(text)}</del>
            ) : (
              <span>{inert(text)}</span>
            )}
          </div>
        ))}
      </div>
      {!showsAll && lines.length > FIRST_LINES && (
        <button type="button" className="button quiet" onClick={() => showAll(true)}>
          Show {counted(lines.length - FIRST_LINES, "more line")}
        </button>
      )}
    </figure>
  );
}

function linesOf(oldText: string, newText: string): Line[] {
  const all = (sign: string, text: string) =>
    text
      ? text
          .replace(/\n$/, "")
          .split("\n")
          .map((line) => sign + line)
      : [];
  const hunks = structuredPatch("", "", oldText, newText, "", "", { context: 3, maxEditLength: MAX_EDITS })?.hunks ?? [
    { oldStart: 1, newStart: 1, lines: [...all("-", oldText), ...all("+", newText)] },
  ];
  return hunks.flatMap(({ oldStart, newStart, lines }, index) => {
    const numbered = lines
      .filter((line) => !line.startsWith("\\"))
      .map((line): Line => {
        const [sign, text] = [line[0]!, line.slice(1)];
        const number = sign === "-" ? oldStart : newStart;
        if (sign !== "+") oldStart++;
        if (sign !== "-") newStart++;
        return { sign, text, number };
      });
    return index === 0 ? numbered : [{ sign: "⋯", text: "" }, ...numbered];
  });
}
