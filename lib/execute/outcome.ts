import { messageOf } from '../errors.ts';
import type { ObjectResult, Outcome, RemovalResult } from '../events.ts';

export function hasPassed({ verdict }: Pick<ObjectResult, 'verdict'>): boolean {
  return verdict === 'ready' || verdict === 'unverified';
}

export function isSettled({ fate }: RemovalResult): boolean {
  return ['pruned', 'retained', 'let-go', 'waiting'].includes(fate);
}

/** How a run ended. A timeout is the status only if nothing else went wrong. */
export function outcomeOf(parts: Omit<Outcome, 'status'>, signal: AbortSignal): Outcome {
  const { objects, removals } = parts;
  const isComplete = objects.every(hasPassed) && removals.every(isSettled);
  const problems = [...(signal.aborted && !isComplete ? [messageOf(signal.reason)] : []), ...parts.problems];
  const states = [...objects.map(({ verdict }) => verdict), ...removals.map(({ fate }) => fate)];
  const hasOnlyTimeouts = problems.length === 0 && states.includes('timed-out') && !states.includes('failed');
  const status = isComplete && problems.length === 0 ? 'succeeded' : hasOnlyTimeouts ? 'timed-out' : 'failed';
  return { status, ...parts, problems };
}
