import type { Warn } from '../events.ts';
import { PREFIX } from '../resource/annotations.ts';
import { nameOf } from '../resource/identity.ts';
import { valueAt } from '../resource/object.ts';
import { type Manifest, manifestError } from '../resource/resource.ts';

type ParsedObject = Pick<Manifest, 'body' | 'source'>;

const HOOK_ANNOTATION = 'helm.sh/hook';
const DEPLOY_EVENTS = ['pre-install', 'post-install', 'pre-upgrade', 'post-upgrade'];

/**
 * Checks whether the object is a Helm hook that a deploy must skip: deployed as an ordinary object, a delete hook could
 * wipe the app's data. Throws for an install or upgrade hook, because the app may not work without it.
 */
export function isSkippedHelmHook(object: ParsedObject, warn: Warn): boolean {
  const { kind, metadata } = object.body;
  const annotation = valueAt(metadata, 'annotations', HOOK_ANNOTATION);
  if (annotation === undefined) return false;
  const event = eventsIn(annotation).find((name) => DEPLOY_EVENTS.includes(name));
  if (event !== undefined) {
    throw manifestError(
      object,
      `it is a Helm ${event} hook, and davit doesn't run hooks. To leave it out, use helm template --no-hooks. ` +
        `To deploy it, remove the ${HOOK_ANNOTATION} annotation and order it with ${PREFIX}phase.`,
    );
  }
  const name = nameOf({ kind, name: metadata.name ?? metadata.generateName ?? '' });
  warn(`${object.source}: ${name} is skipped, because it is a Helm hook that doesn't run on install or upgrade.`);
  return true;
}

/** Reads the annotation as Helm does: a comma-separated list, trimmed, in any letter case. */
function eventsIn(annotation: unknown): string[] {
  return typeof annotation === 'string' ? annotation.split(',').map((event) => event.trim().toLowerCase()) : [];
}
