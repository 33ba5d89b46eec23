import fc from "fast-check";
import { expect, test } from "vitest";
import { connected, SEED, text } from "./support.ts";

const state = (name, more) => ({ update: { sessionUpdate: "state_update", state: name, ...more } });
const idle = (stopReason, tokens) => state("idle", { stopReason, usage: tokens && { totalTokens: tokens } });
const prompt = (id) => ({ send: { id, method: "session/prompt", params: {} } });
const answer = (id) => ({ hear: { id, result: { messageId: `message-${id}` } } });
const refusal = (id, code = -32600) => ({ hear: { id, error: { code, message: "no" } } });
const echo = (id) => ({ update: { sessionUpdate: "user_message", messageId: `message-${id}`, content: [] } });
const CANCEL = { send: { method: "session/cancel", params: {} } };
const CHUNK = { update: { sessionUpdate: "agent_message_chunk", messageId: "said", content: text("x") } };
const RUNNING = state("running");

/** The answers that the turn's first prompt gets, each with the place of the step that brought it. */
function endsOf(steps, id = "turn") {
  const { edge, hear, update } = connected();
  return steps.flatMap((step, at) => {
    const frames = step.send ? (edge.outgoing(step.send), []) : step.hear ? hear(step.hear) : update(step.update);
    return frames
      .filter(({ answers, message }) => answers && message.id === id)
      .map(({ message: { result, error } }) => ({
        at,
        reason: result?.stopReason ?? error.code,
        tokens: result?.usage?.totalTokens,
      }));
  });
}

const some = (...steps) => fc.array(fc.constantFrom(...steps), { maxLength: 3 });
const work = some(CHUNK, RUNNING, state("requires_action"), state("unknown"), state("_paused"));
/** A repeat of the last idle, as in a resume's snapshot. */
const stale = some(idle("refusal", 1000), idle());
const unprompted = fc.option(
  work.map((steps) => [RUNNING, ...steps, idle("max_turn_requests", 500)]),
  { nil: [] },
);
const EARLIER_TURN = [prompt("old"), answer("old"), echo("old"), RUNNING, idle("refusal", 1000)];

/** Puts `step` anywhere at or after `from`. */
const placed = (steps, step, from, pick) =>
  steps.toSpliced(steps.indexOf(from) + (pick % (steps.length - steps.indexOf(from) + 1)), 0, step);

test("a turn ends once, at the idle after its own work, wherever its answer, echo and other work fall", () => {
  const parts = {
    before: fc.tuple(stale, unprompted, stale),
    // The agent may be at work of its own when the prompt is sent, and finish that before it takes the prompt.
    busy: fc.boolean(),
    waiting: fc.tuple(unprompted, stale, some(CHUNK), stale),
    runsFirst: fc.boolean(),
    inserted: stale,
    during: work,
    cancels: fc.boolean(),
    reason: fc.constantFrom("end_turn", "max_tokens", "_custom", undefined),
    after: fc.tuple(stale, unprompted),
    answerAt: fc.nat(),
    echoAt: fc.nat(),
  };
  fc.assert(
    fc.property(
      fc.record(parts),
      ({ before, busy, waiting, runsFirst, inserted, during, cancels, reason, after, answerAt, echoAt }) => {
        const [start, end, answered] = [state("running"), idle(cancels ? "cancelled" : reason, 7), answer("turn")];
        const own = [...(runsFirst ? [] : inserted), start, ...during, ...(cancels ? [CANCEL] : [])];
        const insertion = { update: { sessionUpdate: "usage_update" } };
        const echoed = placed([insertion, ...own], echo("turn"), insertion, echoAt);
        const steps = [
          ...EARLIER_TURN,
          ...before.flat(),
          ...(busy ? [RUNNING, prompt("turn"), idle("max_turn_requests", 500)] : [prompt("turn")]),
          ...waiting.flat(),
          ...(runsFirst ? [RUNNING] : []),
          ...placed([...echoed, end], answered, echoed[0], answerAt),
          ...after.flat(),
        ];
        const at = Math.max(steps.indexOf(end), steps.indexOf(answered));
        expect(endsOf(steps)).toEqual([{ at, reason: cancels ? "cancelled" : (reason ?? "end_turn"), tokens: 7 }]);
      },
    ),
    { ...SEED, numRuns: 400 },
  );
});

test("a steered turn ends after the work of its last prompt, and counts the usage of all", () => {
  const steer = fc.record({
    fate: fc.constantFrom("joins", "late", "refused", "refused late"),
    during: work,
    repeats: stale,
    echoFirst: fc.boolean(),
  });
  fc.assert(
    fc.property(fc.array(steer, { minLength: 1, maxLength: 3 }), (steers) => {
      const steps = [prompt("turn"), answer("turn"), echo("turn"), RUNNING];
      const done = idle("end_turn", 10);
      let isOver = false;
      for (const [id, { fate, during, repeats, echoFirst }] of steers.entries()) {
        steps.push(prompt(id), ...during);
        if (fate.endsWith("late")) steps.push(done, ...repeats);
        if (fate.startsWith("refused")) steps.push(refusal(id));
        else steps.push(...(echoFirst ? [echo(id), answer(id)] : [answer(id), echo(id)]), RUNNING);
        if ((isOver = fate === "refused late")) break;
      }
      if (!isOver) steps.push(done);
      const tokens = 10 * steps.filter((step) => step === done).length;
      expect(endsOf([...steps, done])).toEqual([{ at: steps.length - 1, reason: "end_turn", tokens }]);
    }),
    SEED,
  );
});

test.each([
  ["is refused", [refusal("turn", -32602)], -32602],
  ["is cancelled before it is inserted", [CANCEL, refusal("turn", -32800)], -32800],
  ["is cancelled before any work", [answer("turn"), echo("turn"), CANCEL, idle("cancelled")], "cancelled"],
  ["is cancelled, and gets no stop reason", [answer("turn"), RUNNING, CANCEL, idle()], "cancelled"],
  ["fails", [answer("turn"), RUNNING, state("idle", { stopReason: "error", error: { code: -32000 } })], -32000],
  ["fails with no error", [answer("turn"), RUNNING, idle("error")], -32603],
  ["is answered by an agent that never says `running`", [answer("turn"), CHUNK, idle("end_turn")], "end_turn"],
  ["is answered last by an agent that never echoes", [RUNNING, idle("end_turn"), answer("turn")], "end_turn"],
])("a prompt that %s ends its turn", (_, steps, reason) => {
  expect(endsOf([prompt("turn"), ...steps, idle("refusal")])).toEqual([{ at: steps.length, reason }]);
});

test("work that ended before the first answer still counts when a late steer begins more", () => {
  const first = [prompt("turn"), echo("turn"), RUNNING, prompt(1), idle("end_turn", 3), answer("turn")];
  expect(endsOf([...first, answer(1), echo(1), RUNNING, idle("end_turn", 4)])).toMatchObject([{ tokens: 7 }]);
});
