import { createInterface } from "node:readline";
import type { Request } from "../client/request.ts";
import { checkedValue, type FormContent, formFields } from "../model/elicitation.ts";
import { messageOf } from "../model/errors.ts";
import type { PermissionQuestion } from "../model/permissions.ts";
import { inertLine } from "../model/inert.ts";
import { describeField, describeQuestion } from "./render/question.ts";

/** Who is answering, for the log. */
export const answerer = (how: string): string => `${process.env.USER ?? `user ${process.getuid?.()}`} (${how})`;

/** Puts a turn's questions to the person at the terminal, one at a time. */
export class TerminalQuestions {
  private readonly request: Promise<Request>;
  private readonly onError: (error: unknown) => void;
  private readonly open = new Map<string, AbortController>();
  private last: Promise<unknown> = Promise.resolve();

  constructor(request: Promise<Request>, onError: (error: unknown) => void) {
    this.request = request;
    this.onError = onError;
  }

  get isAsking(): boolean {
    return this.open.size > 0;
  }

  ask(question: PermissionQuestion): void {
    const withdrawal = new AbortController();
    this.open.set(question.id, withdrawal);
    const put = async () => {
      const { signal } = withdrawal;
      const content = signal.aborted ? undefined : await onTerminal((ask) => converse(question, ask), signal);
      if (!signal.aborted)
        await (
          await this.request
        ).answer(question.id, content ? "allow_once" : "reject_once", answerer("terminal"), content);
    };
    this.last = this.last.then(put).catch(this.onError);
  }

  /** For a question that has been decided, here or elsewhere. */
  withdraw(questionId: string): void {
    this.open.get(questionId)?.abort();
    this.open.delete(questionId);
  }

  withdrawAll(): void {
    for (const id of this.open.keys()) this.withdraw(id);
  }
}

/** Gives nothing once the input has ended. */
type Ask = (text: string) => Promise<string | undefined>;

/** Gives nothing for a refusal, and otherwise the form's answers, if it is one. */
async function converse(question: PermissionQuestion, ask: Ask): Promise<FormContent | undefined> {
  const { elicitation, title, kind } = question;
  const decision = !elicitation
    ? `[permission] Allow ${inertLine(title)} [${inertLine(kind)}]?`
    : `[question] ${inertLine(title)}\n${elicitation.url === undefined ? "Answer it?" : "Will you open this link?"}`;
  if (!/^y(es)?$/i.test((await ask(["", ...describeQuestion(question), `${decision} (y/N) `].join("\n"))) ?? ""))
    return undefined;
  const content: FormContent = {};
  for (const field of elicitation ? formFields(elicitation) : []) {
    for (let problem = ""; ;) {
      const typed = await ask(`${problem}${describeField(field)}: `);
      if (typed === undefined) return undefined;
      try {
        const value = checkedValue(field, typed || undefined);
        if (value !== undefined) content[field.name] = value;
        break;
      } catch (error) {
        problem = `${inertLine(messageOf(error))}\n`;
      }
    }
  }
  return content;
}

async function onTerminal<T>(talk: (ask: Ask) => Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  if (process.stdin.readableEnded) return undefined;
  // Not in raw mode, so Ctrl-C still interrupts the turn.
  const terminal = createInterface({ input: process.stdin, terminal: false, signal });
  const lines = terminal[Symbol.asyncIterator]();
  try {
    return await talk(async (text) => {
      process.stderr.write(text);
      return (await lines.next()).value?.trim();
    });
  } finally {
    terminal.close();
  }
}
