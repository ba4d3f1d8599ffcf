import { metadataOfOthers } from '../../ownership/managed-fields.ts';
import { identityKey } from '../../resource/identity.ts';
import { keepMarkOf, keepMarksIn } from '../../resource/keep-annotations.ts';
import { type Fields, type KubeObject, mergeDeep } from '../../resource/object.ts';
import type { LiveObject, Resource } from '../../resource/resource.ts';

/**
 * Gives the objects of a stored revision the keep marks that later templates have added. A rollback that removed such a
 * mark would let the next one delete the object.
 */
export function withLaterKeepMarks(
  resources: readonly Resource[],
  existing: ReadonlyMap<string, LiveObject>,
): Resource[] {
  return resources.map((resource) => {
    const live = existing.get(identityKey(resource.id))?.object;
    // A mark that someone else has set stays anyway.
    if (live === undefined || keepMarkOf(metadataOfOthers(live))) return resource;
    const marks = Object.entries(keepMarksIn(live.metadata)).filter(([, map]) => Object.keys(map).length > 0);
    return {
      ...resource,
      body: mergeDeep<Fields>(resource.body, { metadata: Object.fromEntries(marks) }) as KubeObject,
    };
  });
}
