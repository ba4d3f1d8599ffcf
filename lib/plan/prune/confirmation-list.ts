import { ambiguousKinds, describerIn } from '../../resource/identity.ts';
import { isTerminating } from '../../resource/object.ts';
import type { Plan } from '../types.ts';

/** Describes every deletion that the plan may perform, for the confirmation prompt. */
export function describeDeletions({ steps, removals, wanted, policy }: Plan): string[] {
  const name = describerIn(policy.release.namespace, ambiguousKinds([...wanted, ...removals]));
  // A deploy may bring up the successor that a target is waiting for.
  const mayEndWaiting = steps.some(({ action }) => action !== 'none');
  const pruned = removals.filter(({ fate }) => fate === 'prune' || (fate === 'waiting' && mayEndWaiting));
  const replaced = steps.filter(({ write, live }) => write.endsWith('recreate') && live && !isTerminating(live));
  return [
    ...pruned.map(({ id, fate, reason }) => {
      if (fate === 'waiting') return `prune ${name(id)}, once its successor is up`;
      return reason === '' ? `prune ${name(id)}` : `prune ${name(id)}: ${reason}`;
    }),
    ...replaced.map(
      ({ id, write }) => `delete and recreate ${name(id)}${write === 'recreate' ? '' : ', if it has changed'}`,
    ),
  ];
}
