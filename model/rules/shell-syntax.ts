/** Stands in a word for text that only the running shell knows: a variable, a substitution or a glob. */
export const UNKNOWN = "\0";

export interface Word {
  /** With quotes removed. */
  text: string;
  raw: string;
}

/** Told about each thing that a line does, wherever in the line it is nested. */
export interface ShellVisitor {
  command(words: Word[]): void;
  redirection(access: "read" | "write", target: Word): void;
  /** Syntax whose effect we cannot tell. Scanning goes on, to find whatever else is there. */
  opaque(): void;
  /** A line inside this one that must be scanned afresh. */
  nested(line: string): void;
}

const REDIRECTION = /(?:\d{0,9}|&)(<<<|<<-?|>>|>\||<>|[<>]&?)(?!\()(?:[ \t]|\\\n)*/y;
/** A continued line can join two halves of an operator, a keyword or a delimiter. */
const SPLIT_TOKEN = /[^ \t\n](?:\\\n)+[^ \t\n]/;
const PLAIN = /[^\s;&|<>()"'`$\\*?[{]+/y;
const VARIABLE = /\$(?:[A-Za-z_]\w*|[\d@*#?$!-]|\{\w+\})/y;
const MAX_DEPTH = 32;

/** Scans the POSIX shell language, with bash's common additions. It runs nothing and expands nothing. */
export class ShellScanner {
  private readonly text: string;
  private readonly visitor: ShellVisitor;
  private readonly documents: { end: string; expands: boolean; stripsTabs: boolean }[] = [];
  private at = 0;
  private depth = 0;

  constructor(text: string, visitor: ShellVisitor) {
    this.text = text;
    this.visitor = visitor;
  }

  scan(): void {
    if (SPLIT_TOKEN.test(this.text)) this.visitor.opaque();
    this.list(false);
    if (this.documents.length > 0) this.visitor.opaque();
  }

  private list(inParentheses: boolean): void {
    if (++this.depth > MAX_DEPTH) this.at = this.text.length;
    let words: Word[] = [];
    // After `a &>file`, bash takes further words for arguments of `a`, and dash for a new command.
    let forked = false;
    const endCommand = () => {
      if (words.length > 0) this.visitor.command(words);
      words = [];
      forked = false;
    };
    let closed = false;
    while (this.at < this.text.length && !closed) {
      if (this.take(/[ \t]+|\\\n|#[^\n]*/y)) continue;
      const [whole, operator] = this.take(REDIRECTION) ?? [];
      if (whole?.startsWith("&")) {
        endCommand();
        forked = true;
      }
      if (operator) this.redirection(operator);
      else if (this.take(/[;&|]/y)) endCommand();
      else if (this.take(/\n/y)) {
        endCommand();
        this.readDocuments();
      } else if (this.take(/\(/y)) {
        // A function, an array, arithmetic, or one of zsh's glob qualifiers, which can run commands.
        if (words.length > 0 || this.text[this.at] === "(") this.visitor.opaque();
        endCommand();
        this.list(true);
      } else if (this.take(/\)/y)) {
        closed = inParentheses;
        if (!closed) this.visitor.opaque();
        endCommand();
      } else {
        if (forked) this.visitor.opaque();
        words.push(this.word());
      }
    }
    endCommand();
    if (inParentheses && !closed) this.visitor.opaque();
    this.depth--;
  }

  private redirection(operator: string): void {
    const target = this.word();
    if (target.raw === "") this.visitor.opaque();
    else if (operator === "<<" || operator === "<<-") {
      if (target.text.includes(UNKNOWN) || target.raw.includes("\n")) this.visitor.opaque();
      this.documents.push({
        end: target.text,
        expands: !/["'\\]/.test(target.raw.replaceAll("\\\n", "")),
        stripsTabs: operator === "<<-",
      });
    } else if (operator !== "<<<" && !(operator.endsWith("&") && /^(\d+|-)$/.test(target.raw))) {
      // bash expands such a target twice, and ends it after a dash.
      if (operator.endsWith("&")) this.visitor.opaque();
      this.visitor.redirection(operator.includes(">") ? "write" : "read", target);
    }
  }

  private readDocuments(): void {
    // Shells disagree on where a here-document inside a substitution ends.
    if (this.documents.length > 0 && this.depth > 1) this.visitor.opaque();
    for (const { end, expands, stripsTabs } of this.documents.splice(0)) {
      const lines: string[] = [];
      for (;;) {
        const line = this.take(/([^\n]*)\n|([^\n]+)$/y);
        if (!line) return this.visitor.opaque();
        const content = line[1] ?? line[2]!;
        if ((stripsTabs ? content.replace(/^\t+/, "") : content) === end) break;
        lines.push(content);
      }
      if (!expands) continue;
      // A continued line can join up into the delimiter.
      if (lines.some((line) => line.endsWith("\\"))) this.visitor.opaque();
      const body = new ShellScanner(lines.join("\n"), this.visitor);
      body.depth = this.depth;
      body.quoted(undefined);
    }
  }

  private word(): Word {
    const start = this.at;
    let text = "";
    for (;;) {
      const plain = this.take(PLAIN)?.[0] ?? this.take(/[^\S \t\n]|(?:\{\}|[[{])(?=[ \t\n]|$)/y)?.[0];
      if (plain !== undefined) text += plain;
      else if (this.take(/[*?[{]/y)) text += UNKNOWN;
      else if (this.take(/\\\n/y)) continue;
      else if (this.take(/\\/y)) text += this.text[this.at++] ?? "\\";
      else if (this.take(/"/y)) text += this.quoted('"');
      else if (this.text[this.at] === "'") text += this.take(/'([^']*)'/y)?.[1] ?? this.giveUp();
      else if (this.take(/\$'(?:[^'\\]|\\.)*'|\$(?=")/sy)) text += this.unknowable();
      else if (this.take(/[<>]\(/y)) text += this.substitution();
      else if (this.text[this.at] === "$" || this.text[this.at] === "`") text += this.expansion();
      else return { text, raw: this.text.slice(start, this.at) };
    }
  }

  /** The inside of double quotes, or with no `closer` a here-document's body. */
  private quoted(closer: '"' | undefined): string {
    let text = "";
    while (this.at < this.text.length) {
      const character = this.text[this.at]!;
      if (character === "$" || character === "`") text += this.expansion();
      else if (character === closer && this.take(/"/y)) return text;
      else text += this.take(/\\([$`"\\\n])/y)?.[1]!.replace("\n", "") ?? this.take(/.[^$`"\\]*/sy)![0];
    }
    return closer ? this.unknowable() : text;
  }

  private expansion(): string {
    if (this.take(VARIABLE)) return UNKNOWN;
    if (this.take(/\$\(/y)) return this.substitution();
    // Arithmetic and `${...}` with an operator can assign, and evaluate text as code. A continued line can hide either.
    if (this.take(/\$(?:[{[]|(?=\\\n))/y)) return this.unknowable();
    if (this.take(/\$/y)) return "$";
    const inner = this.take(/`((?:[^`\\]|\\.)*)`/sy)?.[1];
    if (inner === undefined) return this.giveUp();
    // What a backslash means in there depends on the quotes around it.
    if (inner.includes("\\")) this.visitor.opaque();
    this.visitor.nested(inner.replaceAll(/\\([$`\\])/g, "$1"));
    return UNKNOWN;
  }

  private substitution(): string {
    if (this.text[this.at] === "(") this.visitor.opaque();
    this.list(true);
    return UNKNOWN;
  }

  private unknowable(): string {
    this.visitor.opaque();
    return UNKNOWN;
  }

  private giveUp(): string {
    this.at = this.text.length;
    return this.unknowable();
  }

  private take(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.at;
    const match = pattern.exec(this.text) ?? undefined;
    if (match) this.at = pattern.lastIndex;
    return match;
  }
}
