// Control characters, which a terminal would obey, and the marks that reorder the text around them.
// oxlint-disable-next-line no-control-regex
const ACTIVE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Shows what a terminal would otherwise act on. Newlines and tabs stay. */
export function inert(text: string): string {
  return text.replace(ACTIVE, (character, at: number) => {
    // A chunk can end between the two halves of a Windows line end.
    if (character === "\r" && (text[at + 1] ?? "\n") === "\n") return "";
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

/** For a title or a table cell, where a line break or tab could forge the next field. */
export const inertLine = (text: string): string => inert(text.replaceAll(/[\r\n\t]+/g, " "));

export const clipped = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
