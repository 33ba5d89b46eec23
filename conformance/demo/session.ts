import { oneOf } from "./step-arguments.ts";
import type { Facts, Message, Store } from "./store.ts";
import type { Turn } from "./turn.ts";

const MODES = ["default", "plan"];
const MODELS = ["small", "large"];

export const KEPT_CHARACTERS = 1000;
export const KEPT_MESSAGES = 200;
export const LONGEST_TITLE = 200;

export class DemoSession {
  readonly id: string;
  /** The message that each idempotency key inserted. */
  readonly messageIdByKey = new Map<string, string>();
  readonly openedAt = Date.now();
  facts: Facts;
  mode = "default";
  model = "small";
  closed = false;
  turn?: Turn;
  /** Lets a prompt that waited for a cancelled turn tell that it was cancelled too. */
  cancels = 0;
  readonly #store: Store;
  #storedMessages: number;

  constructor(store: Store, id: string, facts: Facts, messages: Message[]) {
    this.#store = store;
    this.id = id;
    this.facts = facts;
    this.#storedMessages = messages.length;
    for (const { idempotencyKey, messageId } of messages)
      if (idempotencyKey) this.messageIdByKey.set(idempotencyKey, messageId);
  }

  get cwd(): string {
    return this.facts.cwd;
  }

  notes = (): string[] => this.#store.notes(this.id);
  addNote = (note: string): void => this.#store.addNotes(this.id, [note]);
  messages = (): Message[] => this.#store.history(this.id).messages;

  change(facts: Partial<Facts>): void {
    this.facts = { ...this.facts, ...facts };
    this.#store.record(this.id, this.facts, { facts: this.facts });
  }

  record(message: Message): void {
    const text = clip(message.text, KEPT_CHARACTERS);
    if (message.idempotencyKey) this.messageIdByKey.set(message.idempotencyKey, message.messageId);
    if (this.facts.title === undefined && message.role === "user" && text.trim()) this.change({ title: asTitle(text) });
    this.#store.record(this.id, this.facts, { message: { ...message, text } });
    if (++this.#storedMessages < 2 * KEPT_MESSAGES) return;
    this.#store.replaceHistory(this.id, this.facts, this.messages().slice(-KEPT_MESSAGES));
    this.#storedMessages = KEPT_MESSAGES;
  }

  /** Cancels the turn and withdraws its open requests. */
  abandon(): void {
    this.cancels++;
    this.turn?.abandon();
  }

  set(option: "mode" | "model", value: unknown): void {
    this[option] = oneOf(option === "mode" ? MODES : MODELS, value, option);
  }

  /** A config option without its id, which the versions name differently. */
  option(category: "mode" | "model") {
    return {
      name: category === "mode" ? "Mode" : "Model",
      description: "A label only: the agent is scripted",
      category,
      type: "select" as const,
      currentValue: this[category],
      options: (category === "mode" ? MODES : MODELS).map((value) => ({ value, name: value })),
    };
  }
}

export const asTitle = (text: string): string => clip(text.trim().replaceAll(/\s+/g, " "), LONGEST_TITLE);

/** Never between the halves of a surrogate pair. */
export const clip = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}...` : text;
