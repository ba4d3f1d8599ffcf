export const MIB = 2 ** 20;

const TOTALS = {
  files: { limit: 100_000, unit: '100,000 files and folders' },
  bytes: { limit: 128 * MIB, unit: '128 MiB of files' },
  steps: { limit: 2_000_000, unit: '2,000,000 steps of rendering' },
  rendered: { limit: 128 * MIB, unit: '128 MiB of rendered text' },
  lines: { limit: 4_000_000, unit: '4,000,000 lines' },
  collections: { limit: 1_000_000, unit: '1,000,000 maps and lists, with aliases expanded' },
  values: { limit: 5_000_000, unit: '5,000,000 keys and values, with aliases expanded' },
  characters: { limit: 128 * MIB, unit: '128 MiB of strings and indentation, with aliases expanded' },
  objects: { limit: 100_000, unit: '100,000 objects' },
} as const;

type Total = keyof typeof TOTALS;

/** It is no InputError, since those are collected while the work goes on, and this one has to end it. */
export class LimitError extends Error {}

/** What one input may still use. A few lines of loops, aliases or links can ask for more than any machine has. */
export class Budget {
  readonly #spent = new Map<Total, number>();

  left(total: Total): number {
    return TOTALS[total].limit - (this.#spent.get(total) ?? 0);
  }

  check(total: Total, amount: number, place: string): void {
    if (amount > this.left(total))
      throw new LimitError(`${place}: the input passes the limit of ${TOTALS[total].unit}.`);
  }

  spend(total: Total, amount: number, place: string): void {
    this.check(total, amount, place);
    this.#spent.set(total, (this.#spent.get(total) ?? 0) + amount);
  }
}
