import { isTerminating } from '../resource/object.ts';
import type { Plan, Removal } from './plan.ts';

/** The record goes with the release's namespace, so that stays as long as the record has anything else to tell. */
export function keepingRecord(
  removal: Removal,
  anyStays: boolean,
  { scopes, vacatedScopes }: Pick<Plan, 'scopes' | 'vacatedScopes'>,
): Removal {
  if (!removal.endsRelease || removal.fate !== 'prune' || isTerminating(removal.object)) return removal;
  if (!anyStays && vacatedScopes.length === scopes.length) return removal;
  return { ...removal, fate: 'retain', reason: "it holds the release's record, and not all of the release is gone" };
}
