import { CRD } from '../../kinds/custom-resource-definition.ts';
import { kindKey } from '../../resource/identity.ts';
import { isTerminating } from '../../resource/object.ts';
import type { Live, Resource } from '../../resource/resource.ts';
import { METHOD_ANNOTATION } from '../../resource/annotations.ts';
import { marksOfOthers } from '../../ownership/managed-fields.ts';
import { consentFor, hasConsent, stakesOfDeleting } from '../prune/data-loss.ts';
import { keepMarkOf } from '../../resource/keep-annotations.ts';
import type { Policy } from '../types.ts';

/** Why replace-force must not delete this object. */
export function objectionToRecreating({ body }: Resource, live: Live, policy: Policy): string | undefined {
  if (isTerminating(live.object)) return undefined;
  const mark = keepMarkOf(body.metadata) ?? keepMarkOf(marksOfOthers(live.object));
  if (mark) return `it is marked ${mark}. Remove the mark, or set ${METHOD_ANNOTATION}: apply`;
  const stakes = stakesOfDeleting(live);
  // No consent will do for these, since what they hold includes objects that the plan counts on.
  if (['Namespace', CRD].includes(kindKey(live.id))) return `${stakes}. Set ${METHOD_ANNOTATION}: apply`;
  return stakes && !hasConsent(live.id, policy) ? `${stakes}. ${consentFor(live.id)}` : undefined;
}
