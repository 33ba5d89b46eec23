import type { ChildPort } from "../actors/delegations.ts";
import type { Child } from "../model/delegation.ts";
import { sessionIdOf } from "../model/ids.ts";
import { Buses } from "./buses.ts";
import type { Request } from "./request.ts";

/** A parent's host follows a child as any client would. */
export function childPort({ requestId, home, bus }: Child): ChildPort {
  const buses = new Buses({ home }, bus);
  const sessionOf = (id: string) => buses.byId(sessionIdOf(id) ?? "");
  let attaching: Promise<Request | undefined> | undefined;
  let cancelling: Promise<unknown> | undefined;

  return {
    async isBehind(turns) {
      const awaited = new Set([requestId]);
      for (const id of awaited) {
        const session = await sessionOf(id);
        const { openTurn, children = {} } = session?.state ?? {};
        if (!openTurn || (await session!.hasEnded(id))) continue;
        if (turns.includes(openTurn.requestId)) return true;
        for (const [child, { parent, waits }] of Object.entries(children))
          if (waits && parent === openTurn.requestId) awaited.add(child);
      }
      return false;
    },
    hasEnded: async () => (await sessionOf(requestId))?.hasEnded(requestId) ?? false,
    async follow(ask, cancelOn) {
      attaching = sessionOf(requestId).then((session) => session?.attach(requestId));
      const request = await attaching;
      if (!request) return undefined;
      const cancel = () => (cancelling = Promise.allSettled([request.cancel()]));
      if (cancelOn?.aborted) cancel();
      cancelOn?.addEventListener("abort", cancel);
      const open = new Map<string, AbortController>();
      try {
        return await request.follow((events) => {
          for (const event of events) {
            if (event.type === "permission.decided") open.get(event.id)?.abort();
            if (event.type !== "permission.asked" || !event.question.forParent || !ask) continue;
            const [{ id }, withdrawal] = [event.question, new AbortController()];
            open.set(id, withdrawal);
            const answered = ask(event.question, withdrawal.signal).then((answer) =>
              request.answer(id, answer, "the parent turn"),
            );
            void Promise.allSettled([answered]).then(() => open.delete(id));
          }
        });
      } finally {
        for (const withdrawal of open.values()) withdrawal.abort();
      }
    },
    async close() {
      const request = await attaching?.catch(() => undefined);
      await cancelling;
      request?.detach();
      await buses.close();
    },
  };
}
