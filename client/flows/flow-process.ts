// The child process that holds a flow's code. It is told what to call, and keeps nothing that matters.
import { Callbacks } from "../../actors/flow/callbacks.ts";
import type { FromLane, Settlement, ToLane } from "../../actors/flow/lanes.ts";
import { AcpbusError, failureOf } from "../../model/errors.ts";
import type { RunShell } from "../../model/flow/types.ts";
import { loadFlowFile } from "./load.ts";

// Some libraries take `process.send` for a sign that they should talk to their parent.
const send: (message: FromLane) => void = process.send!.bind(process);
delete process.send;

let callbacks: Callbacks;
let current: AbortController | undefined;
const shells: ((settlement: Settlement) => void)[] = [];

const runShell: RunShell = async (spec) => {
  const settlement = await new Promise<Settlement>((resolve) =>
    send({ type: "shell", id: shells.push(resolve) - 1, spec }),
  );
  if ("failure" in settlement) throw new AcpbusError(settlement.failure);
  return settlement.value as Awaited<ReturnType<RunShell>>;
};

async function carryOut(order: Extract<ToLane, { type: "load" | "call" }>): Promise<unknown> {
  const { signal } = (current = new AbortController());
  if (order.type === "call") {
    for (const event of order.events) callbacks.tell(event);
    return callbacks.call(order.call, { signal, runShell });
  }
  const { definition, digest } = await loadFlowFile(order.flowPath, order.cache);
  callbacks = new Callbacks(definition, order.flowPath);
  return { ...(await callbacks.describe(order.purpose)), digest };
}

process.on("disconnect", () => process.exit());
process.on("message", (order: ToLane) => {
  if (order.type === "abort") current?.abort();
  else if (order.type === "shell") shells[order.id]!(order);
  else {
    void carryOut(order)
      .then(
        (value) => ({ value }),
        (error) => ({ failure: failureOf(error) }),
      )
      .then((settlement) => send({ type: "done", ...settlement }));
  }
});
