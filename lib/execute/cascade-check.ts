import type { Cluster } from '../kube/cluster.ts';
import { neighboursQuestion } from '../plan/cascade.ts';
import { cascadeChecker } from '../plan/judge.ts';
import type { Plan } from '../plan/plan.ts';
import { identityKey } from '../resource/identity.ts';
import { isTerminating } from '../resource/object.ts';
import type { Live } from '../resource/resource.ts';
import { questionKey, type Catalog, type Facts } from '../resource/snapshot.ts';
import { recentFacts } from './recent-facts.ts';

/** Says why replace-force must not delete this object, if the garbage collector would then delete too much. */
export type CascadeCheck = (replaced: Live) => Promise<string | undefined>;

export function cascadeCheckFor(cluster: Cluster, catalog: Catalog, plan: Plan): CascadeCheck {
  const { policy, wanted, removals } = plan;
  const candidateKeys = new Set(removals.map(({ id }) => identityKey(id)));
  // Many objects are often replaced side by side, and can share the lists and their index.
  const lookups = new Map<string, ReturnType<typeof recentFacts>>();
  const checkers = new WeakMap<Facts, ReturnType<typeof cascadeChecker>>();
  return async (replaced) => {
    if (isTerminating(replaced.object)) return undefined;
    const question = neighboursQuestion(replaced);
    const lookUp = lookups.get(questionKey(question)) ?? recentFacts(cluster, catalog);
    lookups.set(questionKey(question), lookUp);
    const facts = await lookUp([question]);
    const check = checkers.get(facts) ?? cascadeChecker({ policy, facts, wanted, members: [], candidateKeys });
    checkers.set(facts, check);
    return check(replaced);
  };
}
