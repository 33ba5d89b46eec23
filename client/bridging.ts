import type { ContentBlock } from "@agentclientprotocol/sdk";
import { framed, lastAnswer, type Quote, quoteAnswer, quoteTranscript, seedPrompt } from "../model/bridging.ts";
import type { Work } from "../model/commands.ts";
import { failureOf, runtimeError, usageError } from "../model/errors.ts";
import { isRestricted } from "../model/rules/binding.ts";
import type { BusSession } from "./bus-session.ts";
import { latestEntries, readTranscript } from "./history.ts";
import { perform } from "./request.ts";
import { deleteSession } from "./session-edits.ts";
import type { LocalScope, Opening, Sessions } from "./sessions.ts";
import { checkedPrompt } from "./work.ts";

export interface Quotation extends Quote {
  /** What goes into a prompt. */
  block: ContentBlock;
  /** What whoever asked for it should know. */
  caveats: string[];
}

/** A session's last answer or its transcript, framed for another session. */
export async function quoteSession(source: BusSession, what: Quote["of"]): Promise<Quotation> {
  const { spec, openTurn } = source.state;
  const { quote, caveats } = what === "answer" ? await answerOf(source) : await transcriptOf(source);
  if (!quote?.entries)
    throw runtimeError(
      "NOTHING_TO_QUOTE",
      `Session ${describeSession(source)} has ${what === "answer" ? "no answer" : "no conversation"} yet.`,
      openTurn ? `Its turn is still running: acpbus wait ${openTurn.requestId}` : "Prompt it first.",
    );
  const { characters, entries } = quote.omitted;
  const dropped = entries > 0 ? `, with ${entries} whole entries` : "";
  // A command line or an address may hold a secret, which is not for another vendor's model.
  const agent = /^[\w.-]+$/.test(spec.agent) ? ` with ${spec.agent}` : "";
  return {
    ...quote,
    block: framed(quote, [`session ${JSON.stringify(spec.name ?? spec.id)}${agent}`, ...caveats].join("; ")),
    caveats: [
      ...caveats,
      ...(characters > 0 ? [`it is too long: ${characters} characters are left out${dropped}`] : []),
    ],
  };
}

export function describeSession({ state: { spec }, connection, isShared }: BusSession): string {
  return `${spec.name ?? "cwd"} (${spec.id}, ${spec.agent}, ${isShared ? `${connection.nameOf(spec.home)}:` : ""}${spec.cwd})`;
}

/**
 * Starts a conversation whose first turn reads `transcript`. It gets its scope only once that has gone well, and is
 * deleted otherwise. `restricted` says whether that turn was denied everything.
 */
export async function seedSession(
  sessions: Sessions,
  scope: LocalScope,
  transcript: Quotation,
  opening: Opening,
): Promise<{ session: BusSession; restricted: boolean }> {
  if (await sessions.open(scope)) throw scopeTaken(scope);
  const prompt = checkedPrompt(seedPrompt(transcript.block));
  const work: Work = { kind: "prompt", prompt, settings: opening.settings, ...(await opening.work()) };
  const session = await sessions.draft(scope, { options: opening.options });
  try {
    let restricted = true;
    await perform(session, denyingAll(work), opening).catch((error) => {
      if (failureOf(error).detailCode !== "AGENT_NEVER_ASKS" || isRestricted(work.options.permissions)) throw error;
      restricted = false;
      return perform(session, work, opening);
    });
    await session.refresh();
    opening.signal?.throwIfAborted();
    if (!(await sessions.offerScope(session))) throw scopeTaken(scope);
    return { session, restricted };
  } catch (error) {
    // If the bus is what failed, this fails too, and the first error says more.
    await Promise.allSettled([deleteSession(sessions, session)]);
    throw error;
  }
}

/** The policy goes too, since an allow rule would beat the mode. */
function denyingAll(work: Work): Work {
  const { inherited } = work.options.permissions;
  return {
    ...work,
    options: { ...work.options, permissions: { mode: "deny-all", nonInteractive: "deny", inherited } },
  };
}

async function answerOf(source: BusSession): Promise<{ quote?: Quote; caveats: string[] }> {
  const { state, connection } = source;
  for (let count = 4; ; count *= 4) {
    const entries = await latestEntries(connection.bus, state, count);
    const answer = lastAnswer(entries, state.openTurn?.requestId);
    const mayBeginEarlier = !answer || entries[0]!.requestId === answer.requestId;
    if (mayBeginEarlier && count < state.history.entries) continue;
    if (!answer) return { caveats: [] };
    // A turn that was forked or imported has no outcome here.
    const { status = "completed" } = (await (await source.attach(answer.requestId!))?.follow()) ?? {};
    const isLatest = (state.lastTurn?.requestId ?? answer.requestId) === answer.requestId;
    const caveats = [
      ...(status === "completed" ? [] : [`the answer may be unfinished: its turn ended as ${status}`]),
      ...(isLatest ? [] : [`a later turn ${state.openTurn ? "is still running" : "gave no answer"}`]),
    ];
    return { quote: quoteAnswer(answer.text), caveats };
  }
}

async function transcriptOf({ state, connection }: BusSession): Promise<{ quote: Quote; caveats: string[] }> {
  const { entries } = await readTranscript(connection.bus, state);
  return { quote: quoteTranscript(entries), caveats: state.openTurn ? ["its last turn is still running"] : [] };
}

const scopeTaken = ({ agent, cwd, name }: LocalScope) =>
  usageError(
    `${agent} already has an open session ${name ? `named "${name}" ` : ""}in ${cwd}, and a handoff replaces none.`,
    "Give the new one another name with --name, or close that one.",
    "SESSION_NAME_TAKEN",
  );
