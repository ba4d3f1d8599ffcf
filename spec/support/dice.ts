import { createHash } from 'node:crypto';

export type Dice = ReturnType<typeof dice>;

/** Returns functions that make random choices, repeatable for a given seed. */
export function dice(seed: number | string) {
  let throws = 0;
  const next = () => createHash('sha256').update(`${seed}/${throws++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    chance: (probability: number) => next() < probability,
    /** Returns a whole number from 1 to `maximum`. */
    upTo: (maximum: number) => 1 + Math.floor(next() * maximum),
    pick: <Item>(items: Iterable<Item>): Item => {
      const all = [...items];
      return all[Math.floor(next() * all.length)];
    },
  };
}
