import { messageOf } from '../errors.ts';
import type { ObjectResult, Outcome, RemovalResult } from '../events.ts';
import { identityKey } from '../resource/identity.ts';

export function hasPassed({ verdict }: Pick<ObjectResult, 'verdict'>): boolean {
  return verdict === 'ready' || verdict === 'unverified';
}

/** Checks whether the prune has finished with an object without an error, whether or not it was deleted. */
export function isSettled({ fate }: RemovalResult): boolean {
  return ['pruned', 'retained', 'let-go', 'waiting'].includes(fate);
}

/** Returns the outcome of a run, with its status. An abort counts as a problem only if it left work unfinished. */
export function outcomeOf(parts: Omit<Outcome, 'status'>, signal: AbortSignal): Outcome {
  const isCutShort = signal.aborted && !isComplete(parts);
  return withStatus({ ...parts, problems: [...(isCutShort ? [messageOf(signal.reason)] : []), ...parts.problems] });
}

/** Returns the outcome with these removal results replacing those for the same objects, and its status updated. */
export function withRemovals({ status: _status, ...parts }: Outcome, results: readonly RemovalResult[]): Outcome {
  const byKey = new Map(results.map((result) => [identityKey(result.id), result]));
  return withStatus({ ...parts, removals: parts.removals.map((old) => byKey.get(identityKey(old.id)) ?? old) });
}

function isComplete({ objects, removals }: Omit<Outcome, 'status'>): boolean {
  return objects.every(hasPassed) && removals.every(isSettled);
}

/** Adds the status. It is `timed-out` only if something timed out and nothing failed. */
function withStatus(parts: Omit<Outcome, 'status'>): Outcome {
  const { objects, removals, problems } = parts;
  if (problems.length > 0) return { status: 'failed', ...parts };
  if (isComplete(parts)) return { status: 'succeeded', ...parts };
  const states = [...objects.map(({ verdict }) => verdict), ...removals.map(({ fate }) => fate)];
  return { status: states.includes('timed-out') && !states.includes('failed') ? 'timed-out' : 'failed', ...parts };
}
