import { ApiError, hasStatus } from '../kube/api-error.ts';
import type { Client, WriteOptions } from '../kube/client.ts';
import { nextClearing, NO_CLEARING, type Clearing } from '../ownership/clashes.ts';
import { claimFor, exactObject } from '../ownership/exact-object.ts';
import type { Step } from '../plan/types.ts';
import { isWebhookDown } from '../plan/apply/prerequisites.ts';
import { withValueAt, type StoredObject } from '../resource/object.ts';
import { retryingConflicts } from '../kube/retry-on-conflict.ts';
import { ONLY_IF_ABSENT, withResourceVersion } from './first-write.ts';
import { isAboutImmutableField, mistakesIn } from '../kube/explain-api-error.ts';

interface ApplyOptions extends WriteOptions {
  /** The write gives 409 unless the object has this version. */
  readonly resourceVersion?: string;
  /** Whether an apply is known not to do, so that it isn't tried first. */
  readonly merges?: boolean;
}

/** Each round can show the server's objection to other leftovers. */
const MAX_CLEARINGS = 8;

/**
 * Makes the object what the step's body says. That is one server-side apply where it can be. Where that would leave
 * too much or take too much, or the server can't express the body, davit merges the object itself, as kubectl does.
 */
export async function applyStep(client: Client, step: Step, options: ApplyOptions = {}): Promise<StoredObject> {
  const { resourceVersion, merges = false } = options;
  if (!merges) {
    try {
      return await client.apply(step, withResourceVersion(step.body, resourceVersion), options);
    } catch (error) {
      if (!mayBeLimitOfApply(error)) throw error;
    }
  }
  const attempt = async (): Promise<StoredObject> => {
    const live = resourceVersion === ONLY_IF_ABSENT ? undefined : await client.get(step);
    if (live === undefined) return client.create(step, step.body, options);
    const stored = await overwrite(client, step, live, options);
    return options.dryRun ? stored : claim(client, step, stored);
  };
  return (resourceVersion === undefined ? retryingConflicts(attempt) : attempt()).catch(async (error: unknown) => {
    if (merges && hasStatus(error, 400, 422)) await throwMistakesOf(client, step);
    throw error;
  });
}

/** Apply can't key a list with repeats, stumbles over nulls and over older versions, and keeps defaults that clash. */
function mayBeLimitOfApply(error: unknown): boolean {
  if (!hasStatus(error, 422, 500)) return false;
  return mistakesIn(error).length === 0 && !isWebhookDown(error) && !isAboutImmutableField(error);
}

/** An apply names a mistyped field more exactly than a patch does. */
async function throwMistakesOf(client: Client, step: Step): Promise<void> {
  await client.apply(step, step.body, { dryRun: true, metadataOnly: true }).catch((error: unknown) => {
    if (error instanceof ApiError && mistakesIn(error).length > 0) throw error;
  });
}

/** What stays of others may clash with the template, as a default `emptyDir` does with a volume's new source. */
async function overwrite(client: Client, step: Step, live: StoredObject, options: ApplyOptions): Promise<StoredObject> {
  const { resourceVersion = live.metadata.resourceVersion } = options;
  let clearing: Clearing | undefined = NO_CLEARING;
  for (let round = 0; ; round++) {
    try {
      const object = exactObject(step, live, clearing.exactPaths);
      return await client.overwrite(step, withResourceVersion(object, resourceVersion), options);
    } catch (error) {
      if (!hasStatus(error, 422) || isAboutImmutableField(error) || round === MAX_CLEARINGS) throw error;
      clearing = nextClearing(
        step,
        live,
        clearing,
        error.causes.flatMap(({ field }) => field ?? []),
      );
      if (clearing === undefined) throw error;
    }
  }
}

/** A patch makes davit the owner of only what it changed, and the next run tells drift by what davit owns. */
async function claim(client: Client, step: Step, stored: StoredObject): Promise<StoredObject> {
  const body = withValueAt(claimFor(step, stored), ['metadata', 'uid'], stored.metadata.uid);
  return client.apply(step, body).catch((error: unknown) => {
    if (!mayBeLimitOfApply(error)) throw error;
    return stored;
  });
}
