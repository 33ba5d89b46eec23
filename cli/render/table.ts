import { inertLine } from "../../model/inert.ts";

export type Cell = string | number | null | undefined;

const show = (cell: Cell) => inertLine(String(cell ?? "-"));

/** Aligned columns under a ruled header. What is unknown shows as `-`. */
export function table(header: string[], rows: Cell[][]): string[] {
  const body = rows.map((row) => row.map(show));
  const widths = header.map((title, column) =>
    body.reduce((width, row) => Math.max(width, row[column]!.length), title.length),
  );
  const rule = widths.map((width) => "-".repeat(width));
  return [header, rule, ...body].map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column]!))
      .join("  ")
      .trimEnd(),
  );
}

export const tabbed = (...cells: Cell[]): string => cells.map(show).join("\t");

export const fields = (values: Record<string, Cell>): string[] =>
  Object.entries(values).map(([key, value]) => `${key}: ${show(value)}`);
