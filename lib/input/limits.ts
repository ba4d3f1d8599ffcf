import { DavitError, problemAt } from '../errors.ts';

export const MIB = 2 ** 20;

const LIMITS = {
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

type Quantity = keyof typeof LIMITS;

/** Stops loading at once. It doesn't extend InputError, because loading collects those and carries on. */
export class LimitError extends DavitError {}

/**
 * Tracks the input against its size limits. A few lines of loops, aliases or symlinks could otherwise exhaust memory.
 */
export class Budget {
  readonly #spent = new Map<Quantity, number>();

  remaining(quantity: Quantity): number {
    return LIMITS[quantity].limit - (this.#spent.get(quantity) ?? 0);
  }

  /** Throws if `amount` more would exceed the limit, without counting it as spent. */
  check(quantity: Quantity, amount: number, location: string): void {
    if (amount <= this.remaining(quantity)) return;
    throw new LimitError([problemAt(location, `the input exceeds the limit of ${LIMITS[quantity].unit}.`)]);
  }

  spend(quantity: Quantity, amount: number, location: string): void {
    this.check(quantity, amount, location);
    this.#spent.set(quantity, (this.#spent.get(quantity) ?? 0) + amount);
  }
}
