import { isTerminating } from '../../resource/object.ts';
import type { Plan, Removal } from '../types.ts';

type Scopes = Pick<Plan, 'scopes' | 'emptiedScopes'>;

/** Keeps the release's Namespace while other members remain, because deleting it would delete their record. */
export function retainNamespaceIfNeeded(removal: Removal, anyStays: boolean, scopes: Scopes): Removal {
  if (!removal.endsRelease || removal.fate !== 'prune' || isTerminating(removal.object)) return removal;
  if (removesEverything(anyStays, scopes)) return removal;
  return { ...removal, fate: 'retain', reason: "it holds the release's record, and some of the release remains" };
}

/**
 * Keeps the objects that grant a teardown its permissions while other members remain, because the next one needs them.
 */
export function retainAccessIfNeeded(removal: Removal, anyStays: boolean, plan: Plan): Removal {
  if (plan.policy.mode !== 'teardown' || removal.fate !== 'prune' || removesEverything(anyStays, plan)) return removal;
  return {
    ...removal,
    fate: 'retain',
    reason: 'this run gets its permissions from it, and some of the release remains',
  };
}

function removesEverything(anyStays: boolean, { scopes, emptiedScopes }: Scopes): boolean {
  return !anyStays && emptiedScopes.length === scopes.length;
}
