import { createHash } from 'node:crypto';

/** Returns functions that make random choices, repeatable for a given seed. */
export function dice(seed: number) {
  let throws = 0;
  const next = () => createHash('sha256').update(`${seed}/${throws++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    chance: (probability: number) => next() < probability,
    pick: <Item>(items: Iterable<Item>): Item => {
      const all = [...items];
      return all[Math.floor(next() * all.length)];
    },
  };
}
