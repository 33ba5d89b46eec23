import { fromCallback, fromPromise } from "xstate";

/** Runs one call on a port. Machines decide when; the port, which is supplied from outside, does the I/O. */
export const effect = <Output = unknown>() => fromPromise<Output, () => Promise<Output>>(async ({ input }) => input());

/** Listens to a port for as long as the invoking state is active. `input` subscribes, and returns how to stop. */
export const listener = <Event extends { type: string }>() =>
  fromCallback<{ type: string }, (send: (event: Event) => void) => () => void>(({ input, sendBack }) =>
    input(sendBack),
  );
