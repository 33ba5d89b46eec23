import type { ReachChild } from "../actors/delegations.ts";
import type { RunOptions } from "../model/commands.ts";
import { asChild, type Child, PARENT_VARIABLE } from "../model/delegation.ts";
import { failureOf } from "../model/errors.ts";

/** Set if an agent of ours has started this process. */
export const parentLink = (): string | undefined => process.env[PARENT_VARIABLE] || undefined;

const links = () => import("../transport/system/parent-link.ts");

/** Holds work to the limits of the turn whose agent has started this process, if one has. */
export async function underParent(options: RunOptions): Promise<RunOptions> {
  const link = parentLink();
  if (!link) return options;
  const inheritance = await (await links()).askParent(link, "inherit");
  return asChild(options, { ...inheritance, parent: { ...inheritance.parent, link } });
}

/** Has the parent adopt the work before `store` is called. */
export async function storeAsChild(
  options: RunOptions,
  child: Child,
  store: (options: RunOptions) => Promise<void>,
): Promise<void> {
  const { link, ...parent } = options.parent!;
  const storeWith = (waiting?: string[]) => store({ ...options, parent: { ...parent, waiting } });
  try {
    await (await links()).askParent(link!, "adopt", { child, parent: parent.requestId }, storeWith);
  } catch (error) {
    // A flow can outlast the agent that started it, and keeps the limits that it was given.
    if (failureOf(error).detailCode !== "PARENT_UNREACHABLE") throw error;
    await storeWith();
  }
}

/** Before waiting for a stored request: throws if that would never end, and has the parent lend it its slot. */
export async function awaitAsChild(child: Child): Promise<void> {
  const link = parentLink();
  if (link) await (await links()).askParent(link, "adopt", { child });
}

/** The whole environment of the agent that has started this process, if one has. */
export async function parentEnvironment(): Promise<Record<string, string>> {
  const link = parentLink();
  return link ? (await links()).askParent(link, "environment") : {};
}

/** The other way round: how a host in this process reaches the children of its agents. */
export const reachChild: ReachChild = async (child) => (await import("./children.ts")).childPort(child);
