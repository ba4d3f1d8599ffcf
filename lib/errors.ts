/** A failure that davit can explain. Its message says what, where and what to do next, and holds no secret. */
export class DavitError extends Error {
  override readonly name: string = 'DavitError';
}

/** The templates or the options are wrong, by davit's rules or the server's. Nothing was written. */
export class InputError extends DavitError {
  override readonly name = 'InputError';
}

/** The input looks like a mistake that would delete too much. Nothing was written. */
export class GuardError extends DavitError {
  override readonly name = 'GuardError';
}

/** The cluster can't be reached, refuses a request, or is in no state to be deployed to. */
export class ClusterError extends DavitError {
  override readonly name: string = 'ClusterError';
}

export class TimeoutError extends DavitError {
  override readonly name = 'TimeoutError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Maps every item, and reports the input errors of all of them together, so that one run shows all there is to fix. */
export function mapReportingAll<Item, Result>(items: readonly Item[], transform: (item: Item) => Result): Result[] {
  const results: Result[] = [];
  const problems = new Set<string>();
  for (const item of items) {
    try {
      results.push(transform(item));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problems.add(error.message);
    }
  }
  if (problems.size > 0) throw new InputError([...problems].join('\n'));
  return results;
}
