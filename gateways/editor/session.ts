import type { LoadSessionResponse, PromptRequest, PromptResponse } from "@agentclientprotocol/sdk";
import { valueOf } from "../../client/request.ts";
import { checkedPrompt } from "../../client/work.ts";
import type { Feed } from "../../model/channel.ts";
import type { Work } from "../../model/commands.ts";
import { failureOf, messageOf } from "../../model/errors.ts";
import { type LogEvent, type LogRecord, requestOf } from "../../model/events.ts";
import type { Outcome } from "../../model/outcome.ts";
import { type Settings, someSettings } from "../../model/settings.ts";
import type { Editor } from "./editor.ts";
import { Narrator } from "./narrator.ts";
import { type Call, OwnRequests } from "./own-requests.ts";
import { Questions } from "./questions.ts";
import { modesOf, promptResponse } from "./responses.ts";
import { Sequence } from "./sequence.ts";
import { Updates } from "./updates.ts";
import type { Seat } from "./workplace.ts";

/** What the editor is told of the records that are read. Questions are kept track of in each. */
type Telling = "nothing" | "history" | "news";

/** When it is replayed: before the response that opens the session, or after it. */
type History = "none" | "now" | "afterwards";

type Job = Pick<Extract<Work, { kind: "prompt" }>, "kind" | "prompt" | "_meta"> | { kind: "configure" };

/** One session of the bus, as the editor has it open. Its log is read once, in order. */
export class EditorSession {
  readonly own: OwnRequests;
  isAttached = false;
  private readonly editor: Editor;
  private readonly changes = new Sequence();
  private seat: Seat;
  private updates!: Updates;
  private narrator!: Narrator;
  private questions!: Questions;
  /** The last record that has been dealt with. */
  private position = Infinity;
  private feed?: Feed;
  private reading: Promise<void> = Promise.resolve();
  private isFollowing = false;
  private hasLostLog = false;

  constructor(editor: Editor, seat: Seat) {
    [this.editor, this.seat] = [editor, seat];
    this.own = new OwnRequests(seat.session);
  }

  /** As the editor is told when it opens the session. */
  get settings(): LoadSessionResponse {
    const { facts } = this.narrator;
    const configOptions = facts.configOptions && this.updates.configOptions(facts.configOptions);
    return { modes: modesOf(facts), configOptions };
  }

  /**
   * Takes the session as it stands in `seat`, and follows it once the editor has its response. An editor knows nothing
   * of a new session until then, so its history cannot come sooner.
   */
  attach(seat: Seat, history: History, answered: Promise<void>, opening: LogEvent[] = []): Promise<void> {
    return this.changes.run(async () => {
      const { editor, own } = this;
      const { sessionId, state } = seat.session;
      await this.stopReading();
      this.questions?.withdrawAll();
      this.seat = seat;
      this.updates = new Updates(sessionId, editor);
      this.narrator = new Narrator(this.updates, state.facts);
      this.questions = new Questions(editor, this.updates, seat, (answer) => void own.send(answer).catch(this.report));
      // The running turn may have a question open, and the editor's own requests must not miss their ends.
      const start = state.openTurn ? state.lastTurn!.firstSeq - 1 : state.seq;
      this.position = history === "none" ? Math.min(start, own.size > 0 ? this.position : start) : 0;
      const catchUp = () => this.read(history === "none" ? "nothing" : "history", state.seq);
      if (history !== "afterwards")
        await catchUp().catch((error) => {
          this.lose(error);
          throw error;
        });
      [this.isAttached, this.hasLostLog] = [true, false];
      this.follow(async () => {
        await answered;
        if (history === "afterwards") await catchUp();
        const notices = opening.flatMap((event) => this.narrator.tell(event, "own"));
        await editor.link.notify([...this.narrator.introduction(), ...notices]);
        this.questions.put();
      });
    });
  }

  /** The editor's turns go on, and are followed only so that their questions do not wait for it. */
  detach(): Promise<void> {
    return this.changes.run(async () => {
      this.isAttached = false;
      this.questions.passAll();
      await this.own.stopWaiting();
      if (this.own.size === 0) await this.stopReading();
    });
  }

  async prompt({ prompt, _meta }: PromptRequest, call: Call): Promise<PromptResponse> {
    const job = { kind: "prompt", prompt: checkedPrompt(prompt), _meta: _meta ?? undefined } as const;
    return promptResponse(await this.run(job, undefined, call));
  }

  async configure(settings: Settings, call: Call): Promise<void> {
    valueOf(await this.run({ kind: "configure" }, settings, call));
  }

  private async run(job: Job, chosen: Settings | undefined, call: Call): Promise<Outcome> {
    const { seat } = this;
    const prepare = async (): Promise<Work> => {
      if (this.hasLostLog) {
        await seat.session.refresh();
        this.hasLostLog = false;
        this.follow();
      }
      const work = await seat.work();
      const settings = someSettings({ ...seat.firstSettings, ...work.settings, ...chosen });
      seat.firstSettings = undefined;
      return { ...work, ...job, settings };
    };
    return this.own.run(job.kind, prepare, call);
  }

  private follow(first?: () => Promise<void>): void {
    this.isFollowing = true;
    const follow = async () => {
      await first?.();
      if (this.isFollowing) await this.read("news");
    };
    this.reading = follow().catch(this.lose);
  }

  private async stopReading(): Promise<void> {
    this.isFollowing = false;
    this.feed?.close();
    await this.reading;
  }

  private async read(telling: Telling, last = Infinity): Promise<void> {
    if (this.position >= last) return;
    const feed = (this.feed = this.seat.session.follow(this.position));
    try {
      for await (const record of feed) {
        for (const event of record.events) await this.take(event, record, telling);
        this.position = record.seq;
        if (record.seq >= last || (telling === "news" && !this.isAttached && this.own.size === 0)) return;
      }
    } finally {
      feed.close();
    }
  }

  private async take(event: LogEvent, record: LogRecord, telling: Telling): Promise<void> {
    const isOwn = this.own.has(requestOf(event));
    const isLive = telling === "news" && this.isAttached;
    const standing = !isLive ? "replayed" : isOwn ? "own" : "other";
    const told = isLive || telling === "history" ? this.narrator.tell(event, standing) : [];
    await this.editor.link.notify([...this.questions.take(event, isOwn), ...told]);
    if (standing === "own" && event.type === "agent.stderr") this.editor.note(event.text.trimEnd());
    if (isLive) this.questions.put();
    else if (telling === "news") this.questions.passAll();
    await this.own.take(event, record);
  }

  /** The bus is out of reach, or was stopped. The editor's next request tries again. */
  private lose = (error: unknown): void => {
    const failure = failureOf(error);
    this.hasLostLog = true;
    this.report(error);
    void this.own.stopWaiting(failure);
    const notice = this.narrator.notice("error", failure.message, "The next prompt connects again.");
    if (this.isAttached && this.own.size === 0) void this.editor.link.notify(notice);
  };

  private report = (error: unknown): void => this.editor.note(messageOf(error));
}
