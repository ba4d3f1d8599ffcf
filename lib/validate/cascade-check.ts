import type { Client } from '../kube/client.ts';
import { currentUser, cachedLookups } from '../observe/lookups.ts';
import { type LookupResults, lookupKey } from '../plan/cluster-state.ts';
import { neighboursLookup } from '../plan/prune/cascade.ts';
import { hasConsent } from '../plan/prune/consent.ts';
import { cascadeChecker } from '../plan/prune/evaluate.ts';
import { isUser, usersNamedBy } from '../plan/prune/own-access.ts';
import type { Plan, Policy } from '../plan/types.ts';
import type { Discovery } from '../resource/discovery.ts';
import { identityKey, nameOf } from '../resource/identity.ts';
import { isTerminating } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';

/**
 * Returns why replace-force must not delete an object: it could not be recreated, or protected dependents would be
 * deleted with it. Returns undefined if it is safe.
 */
export type CascadeCheck = (replaced: LiveObject) => Promise<string | undefined>;

export function cascadeCheckFor(client: Client, discovery: Discovery, plan: Plan): CascadeCheck {
  const { policy, wanted, removals } = plan;
  const candidateKeys = new Set(removals.map(({ id }) => identityKey(id)));
  const replacedUids = plan.steps.flatMap(({ write, live }) =>
    write === 'recreate' && live ? [live.metadata.uid] : [],
  );
  // Objects are often replaced concurrently, so share the lists, and the index that is built from them.
  const lookups = new Map<string, ReturnType<typeof cachedLookups>>();
  const checkers = new WeakMap<LookupResults, ReturnType<typeof cascadeChecker>>();
  return async (replaced) => {
    if (isTerminating(replaced.object)) return undefined;
    if (await isOwnBinding(client, replaced, policy)) {
      return `it grants this run its permissions, so davit could not recreate it. If another binding grants them too, pass --allow-delete ${nameOf(replaced.id)}`;
    }
    const lookup = neighboursLookup(replaced);
    const runCachedLookups = lookups.getOrInsertComputed(lookupKey(lookup), () => cachedLookups(client, discovery));
    const lookupResults = await runCachedLookups([lookup]);
    const check = checkers.getOrInsertComputed(lookupResults, () =>
      cascadeChecker({ policy, lookupResults, wanted, members: [], candidateKeys }, replacedUids),
    );
    return check(replaced);
  };
}

/** Checks whether this is a role binding for the current user that --allow-delete does not cover. */
async function isOwnBinding(client: Client, { id, object }: LiveObject, policy: Policy): Promise<boolean> {
  const subjects = usersNamedBy(object);
  const user = subjects.length > 0 && !hasConsent(id, policy) ? await currentUser(client) : undefined;
  return subjects.some((subject) => isUser(subject, user));
}
