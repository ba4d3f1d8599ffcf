import { isTerminating } from '../../resource/object.ts';
import type { Plan, Removal } from '../types.ts';

type Scopes = Pick<Plan, 'scopes' | 'emptiedScopes'>;

/** Keeps the release's Namespace while other members remain, because deleting it would delete their record. */
export function keepingRecord(removal: Removal, anyStays: boolean, scopes: Scopes): Removal {
  if (!removal.endsRelease || removal.fate !== 'prune' || isTerminating(removal.object)) return removal;
  if (endsRelease(anyStays, scopes)) return removal;
  return { ...removal, fate: 'retain', reason: "it holds the release's record, and not all of the release is gone" };
}

/** Keeps what gives a teardown its rights while other members remain, because the next teardown needs them too. */
export function keepingAccess(removal: Removal, anyStays: boolean, plan: Plan): Removal {
  if (plan.policy.mode !== 'teardown' || removal.fate !== 'prune' || endsRelease(anyStays, plan)) return removal;
  return {
    ...removal,
    fate: 'retain',
    reason: 'this run has its rights through it, and not all of the release is gone',
  };
}

function endsRelease(anyStays: boolean, { scopes, emptiedScopes }: Scopes): boolean {
  return !anyStays && emptiedScopes.length === scopes.length;
}
