import { randomUUID } from "node:crypto";
import { isAbsolute } from "node:path";
import { RequestError, type SessionConfigOption, type SessionModeState } from "@agentclientprotocol/sdk";
import { folderMark, hasMark } from "./notes.ts";

const MODES = ["default", "plan"];
const MODELS = ["small", "large"];

/** A new session has no file, so its id says where its notes would be. The id also names that file. */
const SESSION_ID = /^demo-[0-9a-f-]{36}(in-[0-9a-f]{8})?$/;

export class DemoSession {
  readonly id: string;
  readonly cwd: string;
  mode = "default";
  model = "small";
  closed = false;
  #runningTurn?: AbortController;

  constructor(cwd: string, id = `demo-${randomUUID()}${folderMark()}`) {
    const [isOurs, mark] = SESSION_ID.exec(id) ?? [];
    if (!isOurs || (mark && !hasMark(mark))) throw RequestError.sessionNotFound(id);
    if (!isAbsolute(cwd)) throw RequestError.invalidParams({ cwd }, "cwd must be absolute");
    this.id = id;
    this.cwd = cwd;
  }

  async runTurn<T>(work: (cancelled: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#runningTurn) throw RequestError.invalidRequest(undefined, "a turn is already running in this session");
    this.#runningTurn = new AbortController();
    try {
      return await work(this.#runningTurn.signal);
    } finally {
      this.#runningTurn = undefined;
    }
  }

  cancel(): void {
    this.#runningTurn?.abort();
  }

  close(): void {
    this.closed = true;
    this.cancel();
  }

  setMode(mode: string): void {
    this.mode = oneOf(MODES, mode, "mode");
  }

  setOption(id: string, value: unknown): void {
    oneOf(["model"], id, "config option");
    this.model = oneOf(MODELS, value, "model");
  }

  settings(): { modes: SessionModeState; configOptions: SessionConfigOption[] } {
    return {
      modes: { currentModeId: this.mode, availableModes: MODES.map((id) => ({ id, name: id })) },
      configOptions: [
        {
          id: "model",
          name: "Model",
          description: "A label only: the agent is scripted",
          category: "model",
          type: "select",
          currentValue: this.model,
          options: MODELS.map((value) => ({ value, name: value })),
        },
      ],
    };
  }
}

export function oneOf<T extends string>(choices: readonly T[], value: unknown, what: string): T {
  const choice = choices.find((candidate) => candidate === value);
  if (choice) return choice;
  throw RequestError.invalidParams(undefined, `${what} must be one of ${choices.join(", ")}; got "${String(value)}"`);
}
