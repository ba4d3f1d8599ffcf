import { isNamespace } from '../resource/identity.ts';
import { isTerminating } from '../resource/object.ts';
import type { Live, Resource } from '../resource/resource.ts';
import { METHOD_ANNOTATION } from '../resource/settings.ts';
import { consentFor, hasConsent, stakesOfDeleting } from './guarded.ts';
import { keepMarkOf, marksOfOthers } from './other-tools.ts';
import type { Policy } from './plan.ts';

/** Why replace-force must not delete this object. */
export function objectionToRecreating({ body }: Resource, live: Live, policy: Policy): string | undefined {
  if (isTerminating(live.object)) return undefined;
  const mark = keepMarkOf(body.metadata) ?? keepMarkOf(marksOfOthers(live.object));
  if (mark) return `it is marked ${mark}. Remove the mark, or set ${METHOD_ANNOTATION}: apply`;
  if (isNamespace(live.id, policy.release.namespace)) return "it holds the release's record";
  const stakes = stakesOfDeleting(live);
  return stakes && !hasConsent(live.id, policy) ? `${stakes}. ${consentFor(live.id)}` : undefined;
}
