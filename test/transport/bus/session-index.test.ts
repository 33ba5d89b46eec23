import { beforeEach, describe, expect, test } from "vitest";
import { initialState } from "../../../model/session.ts";
import { SessionIndex } from "../../../transport/bus/session-index.ts";
import { randomId } from "../../../transport/system/random.ts";
import { writerOf } from "../../support/server-data.ts";
import { connectThroughProxy } from "../../support/server-proxy.ts";
import { collect, range, useServer } from "../../support/server.ts";

const server = useServer();
const index = new SessionIndex(server.bus);

let scope;
beforeEach(() => void (scope = { home: "home", agent: "codex", cwd: `/${randomId()}` }));

const newState = () => initialState({ ...scope, id: randomId(), createdAt: 1 });

describe("a scope", () => {
  test("is moved by exactly one of several racers, whether it is new or in use", async () => {
    const racers = range(5).map(() => new SessionIndex(server.connect()));
    for (const round of range(10)) {
      const seen = await index.scope(scope);
      const won = await Promise.all(racers.map((racer, place) => racer.moveScope(scope, `${round}.${place}`, seen)));
      expect(won.filter(Boolean)).toHaveLength(1);
      expect((await index.scope(scope)).sessionId).toBe(`${round}.${won.indexOf(true)}`);
    }
  });

  test("counts as moved when only the acknowledgement was lost", async () => {
    const proxy = await connectThroughProxy(server);
    proxy.loseReplyTo("$KV.INDEX.scope.");
    expect(await new SessionIndex(proxy.bus).moveScope(scope, "mine", undefined)).toBe(true);
    expect(proxy.cuts()).toBe(1);
  });

  test.each(["home", "agent", "cwd", "name"])("differs from one with another %s", async (part) => {
    await index.moveScope(scope, "mine", undefined);
    expect(await index.scope({ ...scope, [part]: "other" })).toBeUndefined();
  });
});

test("a session's state is its summary, brought up to date from the log", async () => {
  const state = newState();
  await index.saveSummary(state);
  const { seq } = await writerOf(server.bus, state.spec.id).append([{ type: "session.closed" }], 77);
  expect(await index.summary(state.spec.id)).toEqual(state);
  expect(await index.state(state.spec.id)).toMatchObject({ seq, closedAt: 77 });
});

test("the listing holds the latest summary of each session once", async () => {
  const states = range(8).map(newState);
  for (const seq of [1, 2]) for (const state of states) await index.saveSummary({ ...state, seq });
  const listed = (await collect(index.summaries())).flat().filter(({ spec }) => spec.cwd === scope.cwd);
  expect(listed).toEqual(states.map((state) => ({ ...state, seq: 2 })));
});

test("forgetting a session removes its summary and turns, and no other's", async () => {
  const [gone, kept] = [newState(), newState()];
  for (const state of [gone, kept]) {
    await index.saveSummary(state);
    await index.saveTurn(state.spec.id, "request", 5);
  }
  await index.forget(gone.spec.id);
  expect([await index.state(gone.spec.id), await index.turn(gone.spec.id, "request")]).toEqual([undefined, undefined]);
  expect([await index.state(kept.spec.id), await index.turn(kept.spec.id, "request")]).toEqual([kept, 5]);
});
