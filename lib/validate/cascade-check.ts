import type { Cluster } from '../kube/client.ts';
import { currentUser, recentFacts } from '../observe/lookups.ts';
import { type Facts, questionKey } from '../plan/cluster-state.ts';
import { neighboursQuestion } from '../plan/prune/cascade.ts';
import { hasConsent } from '../plan/prune/data-loss.ts';
import { cascadeChecker } from '../plan/prune/evaluate.ts';
import { isUser, usersNamedBy } from '../plan/prune/own-access.ts';
import type { Plan, Policy } from '../plan/types.ts';
import type { Catalog } from '../resource/discovery.ts';
import { identityKey, nameOf } from '../resource/identity.ts';
import { isTerminating } from '../resource/object.ts';
import type { Live } from '../resource/resource.ts';

/** Says why replace-force must not delete this object, if it could not be made again, or too much would go with it. */
export type CascadeCheck = (replaced: Live) => Promise<string | undefined>;

export function cascadeCheckFor(cluster: Cluster, catalog: Catalog, plan: Plan): CascadeCheck {
  const { policy, wanted, removals } = plan;
  const candidateKeys = new Set(removals.map(({ id }) => identityKey(id)));
  const replacedUids = plan.steps.flatMap(({ write, live }) =>
    write === 'recreate' && live ? [live.metadata.uid] : [],
  );
  // Many objects are often replaced side by side, and can share the lists and their index.
  const lookups = new Map<string, ReturnType<typeof recentFacts>>();
  const checkers = new WeakMap<Facts, ReturnType<typeof cascadeChecker>>();
  return async (replaced) => {
    if (isTerminating(replaced.object)) return undefined;
    if (await isOwnBinding(cluster, replaced, policy)) {
      return `this run has its rights through it, and could not create it again. If it has them otherwise too, pass --allow-delete ${nameOf(replaced.id)}`;
    }
    const question = neighboursQuestion(replaced);
    const lookUp = lookups.get(questionKey(question)) ?? recentFacts(cluster, catalog);
    lookups.set(questionKey(question), lookUp);
    const facts = await lookUp([question]);
    const check =
      checkers.get(facts) ?? cascadeChecker({ policy, facts, wanted, members: [], candidateKeys }, replacedUids);
    checkers.set(facts, check);
    return check(replaced);
  };
}

/** Whether this is a binding that names the user, and that the user has not consented to delete. */
export async function isOwnBinding(cluster: Cluster, { id, object }: Live, policy: Policy): Promise<boolean> {
  const subjects = usersNamedBy(object);
  const user = subjects.length > 0 && !hasConsent(id, policy) ? await currentUser(cluster) : undefined;
  return subjects.some((subject) => isUser(subject, user));
}
