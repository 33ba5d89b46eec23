import type { AnyActorRef, AnyMachineSnapshot, StateValue } from "xstate";
import type { ActorNode } from "../../model/supervision.ts";

const ERROR_CHARS = 300;

/** The live machines under an actor. Promises and listeners are left out. */
export function actorTree(actor: AnyActorRef, id = "root"): ActorNode {
  const { machine, value, context, children } = actor.getSnapshot() as AnyMachineSnapshot;
  return {
    id,
    machine: machine.id,
    state: statePath(value),
    restarts: context.restarts,
    lastError: context.lastFailure?.message.slice(0, ERROR_CHARS),
    children: Object.entries(children as Record<string, AnyActorRef>)
      .filter(([, child]) => "machine" in child.getSnapshot())
      .map(([childId, child]) => actorTree(child, childId)),
  };
}

function statePath(value: StateValue | undefined): string {
  if (typeof value !== "object") return value ?? "";
  return Object.entries(value)
    .map(([state, inner]) => `${state}.${statePath(inner)}`)
    .join(" ");
}
