import { styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

/** Colours text if stdout is a terminal. Node's check respects NO_COLOR and TERM. */
export function paint(style: Style, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text, { validateStream: false }) : text;
}
