export const MIB = 2 ** 20;

const TOTALS = {
  files: { limit: 100_000, unit: '100,000 files and folders' },
  bytes: { limit: 128 * MIB, unit: '128 MiB of files' },
  steps: { limit: 2_000_000, unit: '2,000,000 steps of rendering' },
  rendered: { limit: 128 * MIB, unit: '128 MiB of rendered text' },
  values: { limit: 5_000_000, unit: '5,000,000 keys and values, with aliases expanded' },
  characters: { limit: 128 * MIB, unit: '128 MiB of strings, with aliases expanded' },
  objects: { limit: 100_000, unit: '100,000 objects' },
} as const;

type Total = keyof typeof TOTALS;

/** It is no InputError, since those are collected while the work goes on, and this one has to end it. */
export class LimitError extends Error {}

/** What one input may still use. A few lines of loops, aliases or links can ask for more than any machine has. */
export class Budget {
  readonly #spent: Record<Total, number> = {
    files: 0,
    bytes: 0,
    steps: 0,
    rendered: 0,
    values: 0,
    characters: 0,
    objects: 0,
  };

  left(total: Total): number {
    return TOTALS[total].limit - this.#spent[total];
  }

  spend(total: Total, amount: number, place: string): void {
    this.#spent[total] += amount;
    if (this.left(total) < 0) throw new LimitError(`${place}: the input passes the limit of ${TOTALS[total].unit}.`);
  }
}
