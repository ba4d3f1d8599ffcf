import { ApiError, hasStatus } from '../kube/api-error.ts';
import type { Client, WriteOptions } from '../kube/client.ts';
import { nextPathsToClear, NO_CLEARED_PATHS, type ClearedPaths } from '../ownership/clashes.ts';
import { bodyToClaimOwnership, exactObject } from '../ownership/exact-object.ts';
import type { Step } from '../plan/types.ts';
import { isWebhookDown } from '../plan/apply/prerequisites.ts';
import { withValueAt, type StoredObject } from '../resource/object.ts';
import { retryingConflicts } from '../kube/retry-on-conflict.ts';
import { ONLY_IF_ABSENT, withResourceVersion } from './first-write.ts';
import { isImmutableFieldError, schemaErrorsOf } from '../kube/explain-api-error.ts';

interface ApplyOptions extends WriteOptions {
  /** The write fails with 409 unless the object has this resourceVersion. */
  readonly resourceVersion?: string;
  /** Skips the server-side apply and merges on the client, for a step that is known to need that. */
  readonly merges?: boolean;
}

/** Limits the retries of `overwrite`. Each rejection can reveal more leftover fields that clash with the template. */
const MAX_CLEARINGS = 8;

/**
 * Makes the live object match the step's body, normally with one server-side apply. If that would keep or remove the
 * wrong fields, or can't express the body, davit merges the object on the client, as kubectl does.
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
    return options.dryRun ? stored : takeFieldOwnership(client, step, stored);
  };
  return (resourceVersion === undefined ? retryingConflicts(attempt) : attempt()).catch(async (error: unknown) => {
    if (merges && hasStatus(error, 400, 422)) await throwSchemaErrors(client, step);
    throw error;
  });
}

/**
 * Checks whether an error may be a limitation of server-side apply. It can't handle lists with duplicate keys, fails on
 * some nulls and older API versions, and keeps defaults that clash with the template.
 */
function mayBeLimitOfApply(error: unknown): boolean {
  if (!hasStatus(error, 422, 500)) return false;
  return schemaErrorsOf(error).length === 0 && !isWebhookDown(error) && !isImmutableFieldError(error);
}

/** Throws the schema errors of a dry-run apply, which identifies a mistyped field more precisely than a patch does. */
async function throwSchemaErrors(client: Client, step: Step): Promise<void> {
  await client.apply(step, step.body, { dryRun: true, metadataOnly: true }).catch((error: unknown) => {
    if (error instanceof ApiError && schemaErrorsOf(error).length > 0) throw error;
  });
}

/**
 * Writes the object as merged on the client. If the server rejects it, retries without the leftover fields that clash
 * with the template, such as a defaulted `emptyDir` on a volume that now has another source.
 */
async function overwrite(client: Client, step: Step, live: StoredObject, options: ApplyOptions): Promise<StoredObject> {
  const { resourceVersion = live.metadata.resourceVersion } = options;
  let clearing: ClearedPaths | undefined = NO_CLEARED_PATHS;
  for (let round = 0; ; round++) {
    try {
      const object = exactObject(step, live, clearing.exactPaths);
      return await client.overwrite(step, withResourceVersion(object, resourceVersion), options);
    } catch (error) {
      if (!hasStatus(error, 422) || isImmutableFieldError(error) || round === MAX_CLEARINGS) throw error;
      clearing = nextPathsToClear(
        step,
        live,
        clearing,
        error.causes.flatMap(({ field }) => field ?? []),
      );
      if (clearing === undefined) throw error;
    }
  }
}

/**
 * Applies the written fields again, to own all of them. A patch only makes davit the manager of the fields that it
 * changed, and the next run detects drift from the fields that davit owns.
 */
async function takeFieldOwnership(client: Client, step: Step, stored: StoredObject): Promise<StoredObject> {
  const body = withValueAt(bodyToClaimOwnership(step, stored), ['metadata', 'uid'], stored.metadata.uid);
  return client.apply(step, body).catch((error: unknown) => {
    if (!mayBeLimitOfApply(error)) throw error;
    return stored;
  });
}
