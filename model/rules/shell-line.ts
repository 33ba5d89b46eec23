import { ShellScanner, UNKNOWN, type Word } from "./shell-syntax.ts";

/** Everything that a shell line would do, as far as can be told without running it. */
export interface ShellLine {
  /** Each command as written. All of them need to be allowed. */
  commands: { assignments: string[]; command: string }[];
  /** The same without assignments or a program's folder, and what wrappers such as `sudo` would run. For forbidding. */
  effects: string[][];
  redirections: { access: "read" | "write"; path: string }[];
  /** Where it changes directory to. */
  directories: string[];
  /** Whether that is all of it. */
  understood: boolean;
}

// Totals over a line and all that is nested in it. Past any of them the line is not understood.
const MAX_CHARS = 1024 * 1024;
const MAX_WORDS = 4096;
const MAX_NESTED_LINES = 64;
const MAX_WRAPPED_WORDS = 64;

const PREFIX_KEYWORDS = new Set(["!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"]);
const OPAQUE_PROGRAMS = new Set(["for", "case", "select", "function", "coproc", "[[", "eval", "alias", "trap"]);
const SHELLS = new Set(["sh", "bash", "zsh", "dash", "ksh"]);
const WRAPPERS = new Set(
  "env sudo doas su command builtin exec time nice ionice nohup setsid stdbuf timeout flock watch xargs busybox find".split(
    " ",
  ),
);
const HARMLESS_FILES = /^\/dev\/(null|stdin|stdout|stderr)$/;

export const shellQuote = (word: string): string =>
  /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export function readShellLine(text: string): ShellLine {
  const line: ShellLine = { commands: [], effects: [], redirections: [], directories: [], understood: true };
  const opaque = () => void (line.understood = false);
  const left = { chars: MAX_CHARS, words: MAX_WORDS, lines: MAX_NESTED_LINES };

  function affords(what: keyof typeof left, amount: number): boolean {
    if ((left[what] -= amount) < 0) opaque();
    return left[what] >= 0;
  }

  function nested(inner: string): void {
    if (inner.includes(UNKNOWN)) opaque();
    if (!affords("lines", 1) || !affords("chars", inner.length)) return;
    new ShellScanner(inner, { command, redirection, opaque, nested }).scan();
  }

  function redirection(access: "read" | "write", target: Word): void {
    if (!HARMLESS_FILES.test(target.text) && affords("words", 1))
      line.redirections.push({ access, path: pathOf(target) });
  }

  function command(all: Word[]): void {
    const written = withoutLeading(all, ({ raw }) => PREFIX_KEYWORDS.has(raw));
    const words = withoutLeading(written, ({ raw }) => /^[A-Za-z_]\w*\+?=/.test(raw));
    if (written.length === 0 || !affords("words", 1)) return;
    const program = words[0]?.text ?? "";
    if (program.includes(UNKNOWN) || /^=|\s/.test(program)) opaque();
    // The system's shell, given only a line to run, is no more than that line.
    const isTransparent =
      written.length === 3 &&
      words.length === 3 &&
      /^(\/usr)?(\/bin\/)?\w+$/.test(program) &&
      SHELLS.has(nameOf(program)) &&
      /^-[leux]*c$/.test(words[1]!.text);
    const texts = written.map((word) => word.text);
    const assignments = texts.splice(0, written.length - words.length);
    if (!isTransparent) line.commands.push({ assignments, command: texts.join(" ") });
    if (words.length === 0) return;
    effect(words);
    if (WRAPPERS.has(nameOf(program))) wrapped(words);
  }

  function effect([program, ...args]: Word[]): void {
    if (!affords("words", args.length + 1)) return;
    const name = nameOf(program!.text);
    const operands = args.filter((arg) => !/^[-+]/.test(arg.text));
    line.effects.push([name, ...args.map(pathOf)]);
    if (OPAQUE_PROGRAMS.has(name)) opaque();
    if (name === "eval") nested(args.map((arg) => arg.text).join(" "));
    if (name === "cd" || name === "pushd") line.directories.push(operands[0] ? pathOf(operands[0]) : UNKNOWN);
    if (!SHELLS.has(name)) return;
    if (args.some((arg) => /^-\w*c/.test(arg.text))) for (const operand of operands) nested(operand.text);
    // It takes its commands from stdin, or from something that is not a plain file.
    else if (
      args.some((arg) => /^-\w*s|^\/(dev|proc)\//.test(arg.text) || arg.text.includes(UNKNOWN)) ||
      operands.length === 0
    )
      opaque();
  }

  /** Each wrapper has options of its own, so the command is taken to start at any later word. */
  function wrapped(words: Word[]): void {
    const name = nameOf(words[0]!.text);
    const first = name === "find" ? words.findIndex(({ text: flag }) => /^-(exec|ok)/.test(flag)) + 1 : 1;
    if (first === 0) return;
    if (words.length - first > MAX_WRAPPED_WORDS) return opaque();
    const fed = words.some((word) => nameOf(word.text) === "xargs") ? [{ text: UNKNOWN, raw: "" }] : [];
    for (let start = first; start < words.length; start++) {
      const word = words[start]!.text;
      if (/\s/.test(word)) nested(word);
      else if (!word.startsWith("-")) effect([...words.slice(start), ...fed]);
    }
  }

  nested(text);
  return line;
}

const nameOf = (program: string) => (program.includes(UNKNOWN) ? UNKNOWN : program.slice(program.lastIndexOf("/") + 1));

/** Only an unquoted `~` means the home folder. */
function pathOf({ text, raw }: Word): string {
  if (!text.startsWith("~")) return text;
  return /^~(\/|$)/.test(raw) ? text : raw.startsWith("~") ? UNKNOWN : `./${text}`;
}

function withoutLeading(words: Word[], isLeading: (word: Word) => boolean): Word[] {
  const first = words.findIndex((word) => !isLeading(word));
  return first < 0 ? [] : words.slice(first);
}
