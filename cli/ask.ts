import { createInterface } from "node:readline/promises";
import type { Request } from "../client/request.ts";
import type { PermissionQuestion } from "../model/permissions.ts";
import { inertLine } from "./render/inert.ts";
import { describeQuestion } from "./render/question.ts";

/** Who is answering, for the log. */
export const answerer = (how: string): string => `${process.env.USER ?? `user ${process.getuid?.()}`} (${how})`;

/** Puts a turn's permission questions to the person at the terminal, one at a time. */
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
      const allowed = withdrawal.signal.aborted ? undefined : await confirm(question, withdrawal.signal);
      if (allowed !== undefined)
        await (await this.request).answer(question.id, allowed ? "allow_once" : "reject_once", answerer("terminal"));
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

async function confirm(question: PermissionQuestion, signal: AbortSignal): Promise<boolean | undefined> {
  if (process.stdin.readableEnded) return false;
  // Not in raw mode, so Ctrl-C still interrupts the turn.
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const lines = [
    "",
    ...describeQuestion(question),
    `[permission] Allow ${inertLine(question.title)} [${inertLine(question.kind)}]? (y/N) `,
  ];
  try {
    const ended = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
    return /^y(es)?$/i.test((await Promise.race([terminal.question(lines.join("\n"), { signal }), ended])).trim());
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  } finally {
    terminal.close();
  }
}
