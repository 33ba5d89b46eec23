import { createHash } from "node:crypto";

/** Each purpose has its own sequence, so that a change in the number of prompts leaves the faults as they were. */
export function seeded(seed: number, purpose: string) {
  let drawn = 0;
  const next = () => createHash("sha256").update(`${seed} ${purpose} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (low: number, high: number) => Math.floor(low + next() * (high - low));
  return {
    between,
    chance: (probability: number) => next() < probability,
    pick: <T>(items: T[]) => items[between(0, items.length)],
    shuffled: <T>(items: T[]) => {
      const left = [...items];
      return items.map(() => left.splice(between(0, left.length), 1)[0]);
    },
  };
}
