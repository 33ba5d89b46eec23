import type { ChildPort } from "../../actors/delegations.ts";
import { LogFollower } from "../../transport/bus/follow.ts";
import { Inbox } from "../../transport/bus/inbox.ts";
import type { Buses } from "../buses.ts";
import { legOfChild, RunHandle } from "./runs.ts";

/** A flow run as a turn's child. It is followed only to be cancelled: its agent steps are children of their own. */
export function flowPort(buses: Buses, childId: string): ChildPort {
  const { key, leg, legs } = legOfChild(childId);
  let follower: LogFollower | undefined;
  let cancelling: Promise<unknown> | undefined;

  return {
    isBehind: async () => false,
    hasEnded: async () => false,
    async follow(_ask, cancelOn) {
      const connection = await buses.local();
      const inbox = new Inbox(connection.bus, { home: connection.record.host, id: key }, connection.sealKey);
      // An order stays in the inbox until its leg has ended, and one that was refused may leave no log.
      if (!(await inbox.next())) return undefined;
      const onQuiet = async () => void ((await inbox.next()) ?? follower!.close());
      follower = new LogFollower(connection.bus, key, 0, { onQuiet });
      const cancel = () => (cancelling = Promise.allSettled([new RunHandle(connection, key).cancel(legs)]));
      if (cancelOn?.aborted) cancel();
      cancelOn?.addEventListener("abort", cancel);
      for await (const { events } of follower)
        if (events.some((end) => (end.type === "flow.ended" || end.type === "flow.refused") && end.leg === leg)) break;
      return undefined;
    },
    async close() {
      await cancelling;
      follower?.close();
      await buses.close();
    },
  };
}
