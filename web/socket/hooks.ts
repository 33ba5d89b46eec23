import { useEffect, useState } from "react";
import type { Calls, TimelinePatch, Topics } from "../../model/dashboard/api.ts";
import type { TimelineItem } from "../../model/dashboard/timeline.ts";
import { type Failure, failureOf } from "../../model/errors.ts";
import { useStore } from "../store.ts";
import { type Connection, socket } from "./socket.ts";

type Args<Name extends keyof Topics> = Parameters<Topics[Name]>[0];
type Value<Name extends keyof Topics> = ReturnType<Topics[Name]>;
type TimelineTopic = { [Name in keyof Topics]: Value<Name> extends TimelinePatch ? Name : never }[keyof Topics];

/** Neither is set until the first value has come. */
export interface Followed<Value> {
  value?: Value;
  failure?: Failure;
}

/** A timeline arrives from its end, so earlier places may be empty for a moment. */
export type Items = readonly (TimelineItem | undefined)[] & Pick<TimelinePatch, "isPreview">;

export const useConnection = (): Connection => useStore(socket.connection);

/** A topic's latest value. With no `args` it follows nothing. `keep` shows the last value while new `args` load. */
export function useTopic<Name extends keyof Topics>(
  name: Name,
  args: Args<Name> | undefined,
  { keep = false } = {},
): Followed<Value<Name>> {
  return useFold(name, args, (_: Value<Name> | undefined, value) => value, keep);
}

/** For a topic that sends a timeline's patches. */
export function useTimeline<Name extends TimelineTopic>(name: Name, args: Args<Name> | undefined): Followed<Items> {
  return useFold(name, args, (known: Items | undefined, value) => {
    const patch = value as TimelinePatch;
    if (patch.isPreview)
      return (
        known ??
        Object.assign(
          patch.items.map(([, item]) => item),
          { isPreview: true as const },
        )
      );
    const items = known && !known.isPreview ? [...known] : [];
    items.length = patch.length;
    for (const [index, item] of patch.items) items[index] = item;
    return items;
  });
}

/** For a topic whose values add to one another. `isFirst` marks the first on each connection. */
export function useFold<Name extends keyof Topics, State>(
  name: Name,
  args: Args<Name> | undefined,
  fold: (state: State | undefined, value: Value<Name>, isFirst: boolean) => State,
  keep = false,
): Followed<State> {
  const key = JSON.stringify([name, args]);
  const [state, setState] = useState<Followed<State> & { key?: string }>({});
  useEffect(() => {
    if (!args) return;
    return socket.subscribe(name, args, {
      onValue: (value: Value<Name>, isFirst) =>
        setState((last) => ({ key, value: fold(last.key === key ? last.value : undefined, value, isFirst) })),
      onFailure: (failure) => setState({ key, failure }),
    });
  }, [key]);
  return state.key === key ? state : { value: keep ? state.value : undefined };
}

/** Throws an `AcpbusError`. */
export const call = <Name extends keyof Calls>(name: Name, args: Parameters<Calls[Name]>[0]) =>
  socket.call(name, args) as Promise<ReturnType<Calls[Name]>>;

/** For a control that makes a call. `run` says whether it succeeded. */
export function useCall<Name extends keyof Calls>(name: Name) {
  const { state } = useConnection();
  const [{ isBusy, failure }, setProgress] = useState<{ isBusy?: true; failure?: Failure }>({});
  async function run(args: Parameters<Calls[Name]>[0]): Promise<boolean> {
    setProgress({ isBusy: true });
    const failure = await call(name, args).then(() => undefined, failureOf);
    setProgress({ failure });
    return !failure;
  }
  return { run, failure, isDisabled: isBusy === true || state !== "live" };
}
