import { ambiguousKinds, describerIn } from '../../resource/identity.ts';
import { isTerminating } from '../../resource/object.ts';
import type { Plan } from '../types.ts';

/** All that carrying out the plan may delete, each in a phrase. */
export function deletionsIn({ steps, removals, wanted, policy }: Plan): string[] {
  const name = describerIn(policy.release.namespace, ambiguousKinds([...wanted, ...removals]));
  // A deploy may bring up the successor that a target is waiting for.
  const mayEndWaiting = steps.some(({ action }) => action !== 'none');
  const going = removals.filter(({ fate }) => fate === 'prune' || (fate === 'waiting' && mayEndWaiting));
  const replaced = steps.filter(({ write, live }) => write.endsWith('recreate') && live && !isTerminating(live));
  return [
    ...going.map(
      ({ id, fate, reason }) =>
        `prune ${name(id)}${fate === 'waiting' ? ', once its successor is up' : reason && `: ${reason}`}`,
    ),
    ...replaced.map(
      ({ id, write }) => `delete and recreate ${name(id)}${write === 'recreate' ? '' : ', if it has changed'}`,
    ),
  ];
}
