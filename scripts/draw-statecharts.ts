// Draws docs/statecharts.md from the machines' own definitions. Run it with `npx jiti scripts/draw-statecharts.ts`.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from "xstate";
import { adapterMachine } from "../machines/adapter.ts";
import { busMachine } from "../machines/bus.ts";
import { flowRunMachine } from "../machines/flow-run.ts";
import { stepMachine } from "../machines/flow-step.ts";
import { keeperMachine } from "../machines/keeper.ts";
import { memberMachine } from "../machines/member.ts";
import { queueOwnerMachine } from "../machines/queue-owner.ts";
import { rootMachine } from "../machines/root.ts";
import { sessionMachine } from "../machines/session.ts";
import { webhookMachine } from "../machines/webhook.ts";

export const PAGE_PATH = fileURLToPath(new URL("../docs/statecharts.md", import.meta.url));

const INTRODUCTION = `# Statecharts

These are the machines in \`machines/\`, parents first. \`npx jiti scripts/draw-statecharts.ts\` draws this page from
their definitions, and a test fails when it is out of date.

| Label | The transition is taken |
|---|---|
| \`stop\` | on that event |
| \`done\`, \`error\` | when the state's own effect or child ends, or fails |
| \`after ttl\` | when the named delay has passed |
| \`[hasWork]\` | if that guard holds, and at once where no event is named; \`[…]\` is a guard with no name |
| \`[else]\` | if none of the guards for the same event holds |

An arrow from a box, or from "any state" inside it, applies to every state in the box. Events that change no state
are left out.`;

const CHARTS: { title: string; machine: AnyStateMachine; summary: string }[] = [
  {
    title: "Root",
    machine: rootMachine,
    summary: `The root keeps the bus up, and gives each session that has work a queue owner under its own keeper. A flow run
is kept likewise. To stop, it ends the owners and runs first, then the services, and the bus last.`,
  },
  {
    title: "Keeper",
    machine: keeperMachine,
    summary: `A keeper runs one child: the bus, a service, a queue owner, a flow run or an adapter. It releases the
child's resources however the child ends, restarts a crashed one within a budget, and holds a stopping one to a deadline.`,
  },
  {
    title: "Bus",
    machine: busMachine,
    summary: `One run of the embedded nats-server. An exit that was not asked for is a crash, so its keeper starts another.`,
  },
  {
    title: "Member",
    machine: memberMachine,
    summary: `This host on a farm's bus. Each stored heartbeat renews its lease. When that runs out, the agents of its pooled
sessions are suspended, two seconds before another host may take them over.`,
  },
  {
    title: "Webhook",
    machine: webhookMachine,
    summary: `One endpoint. Its messages are stored first, and sent as they fall due.`,
  },
  {
    title: "Queue owner",
    machine: queueOwnerMachine,
    summary: `The owner claims a session's log, and ends a turn that the last owner left cut off. It then runs the inbox in
order, and records each request's end before it starts the next.`,
  },
  {
    title: "Session",
    machine: sessionMachine,
    summary: `A session runs one job at a time, and starts, reuses or retires an agent as the job requires. A prompt is sent
only after \`committing\` has stored that it may have been.`,
  },
  {
    title: "Adapter",
    machine: adapterMachine,
    summary: `The life of one agent process: start it, then reload the conversation or create one. Stopping closes its input,
then sends SIGTERM and at last SIGKILL to its whole process tree.`,
  },
  {
    title: "Flow run",
    machine: flowRunMachine,
    summary: `A run claims its log, and walks each leg in its inbox: from the start or a resume to the next end. After a stop or
a drain, an unfinished leg is left for the next supervisor.`,
  },
  {
    title: "Flow step",
    machine: stepMachine,
    summary: `The attempts at one step, each within the time limit. \`halting\` lasts until the attempt's processes have gone.
A step that ends in \`left\` has no result yet.`,
  },
];

export function drawPage(): string {
  const sections = CHARTS.map(
    ({ title, machine, summary }) => `## ${title}\n\n${summary}\n\n\`\`\`mermaid\n${drawMachine(machine)}\n\`\`\``,
  );
  return `${[INTRODUCTION, ...sections].join("\n\n")}\n`;
}

export function drawMachine({ root }: AnyStateMachine): string {
  // Mermaid moves a state into whichever box mentions it, so the arrows are all listed outside the boxes.
  const arrows = withDescendants(root).flatMap(drawArrows);
  return ["stateDiagram-v2", ...indent([...drawStates(root), ...arrows])].join("\n");
}

function drawStates(parent: AnyStateNode): string[] {
  const needsAnyState = transitionsOf(parent).some(({ target }) => isInside(target, parent));
  return [
    ...childrenOf(parent).flatMap((state) => {
      const heading = `state "${state.key}" as ${idOf(state)}`;
      if (state.type === "final") return [heading, `${idOf(state)} --> [*]`];
      return state.type === "atomic" ? [heading] : [`${heading} {`, ...indent(drawStates(state)), "}"];
    }),
    ...(needsAnyState ? [`state "any state" as ${idOf(parent)}_any`] : []),
    ...parent.initial.target.map((state) => `[*] --> ${idOf(state)}`),
  ];
}

/** Transitions between the same two states share an arrow. */
function drawArrows(state: AnyStateNode): string[] {
  const labels = new Map<string, string[]>();
  for (const { target, label } of transitionsOf(state)) {
    const arrow = `${idOf(state)}${isInside(target, state) ? "_any" : ""} --> ${idOf(target)}`;
    labels.set(arrow, [...new Set(labels.get(arrow)).add(label)]);
  }
  return [...labels].map(([arrow, names]) => (names.join("") ? `${arrow}: ${names.join(", ")}` : arrow));
}

function transitionsOf(state: AnyStateNode): { target: AnyStateNode; label: string }[] {
  return [...state.transitions.values(), state.always ?? []].flatMap((choices: AnyTransitionDefinition[]) =>
    choices.flatMap(({ target = [], eventType, guard }, index) => {
      const condition = guard ? guardName(guard) : index > 0 && "else";
      const label = [eventName(eventType, state), condition && `[${condition}]`].filter(Boolean).join(" ");
      return target.map((node) => ({ target: node, label }));
    }),
  );
}

function eventName(type: string, state: AnyStateNode): string {
  const delay = /^xstate\.after\.([^.]+)/.exec(type)?.[1];
  if (delay) return `after ${delay}`;
  const [, ending, child] = /^xstate\.(done|error)\.actor\.(.+)/.exec(type) ?? [];
  if (!ending) return type;
  return state.invoke.some(({ id }) => id === child) ? ending : `${child} ${ending}`;
}

function guardName(guard: NonNullable<AnyTransitionDefinition["guard"]>): string {
  if (typeof guard === "function") return "…";
  return typeof guard === "string" ? guard : guard.type;
}

const childrenOf = (state: AnyStateNode): AnyStateNode[] => Object.values(state.states);
const withDescendants = (state: AnyStateNode): AnyStateNode[] => [state, ...childrenOf(state).flatMap(withDescendants)];
const isInside = (state: AnyStateNode, box: AnyStateNode) => state !== box && withDescendants(box).includes(state);
const idOf = (state: AnyStateNode) => state.path.join("_") || state.key;
const indent = (lines: string[]) => lines.map((line) => `  ${line}`);

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE_PATH, drawPage());
