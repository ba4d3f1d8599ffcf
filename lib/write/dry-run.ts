import { withoutAllocationsOf } from '../kinds/index.ts';
import { ApiError, hasStatus, ignoring, isDeniedByRbac } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { schemaErrorsOf } from '../kube/explain-api-error.ts';
import { needsMerge } from '../ownership/exact-object.ts';
import { transferPatch } from '../ownership/transfer.ts';
import { ownMetadataPatch } from '../plan/apply/action.ts';
import type { Step } from '../plan/types.ts';
import type { StoredObject } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import { applyStep } from './apply.ts';
import { put } from './replace.ts';

const DRY = { dryRun: true, metadataOnly: true };

/**
 * Dry-runs the step's write, and returns the resulting object if there is one. That may have only metadata, unless the
 * write is an update and `inFull` is set.
 */
export async function dryRun(client: Client, step: Step, { inFull = false } = {}): Promise<StoredObject | undefined> {
  const { write, body, live } = step;
  if (live === undefined) return applyStep(client, step, DRY);
  switch (write) {
    case 'apply': {
      // Before field ownership is transferred, a dry-run apply keeps fields that the real one will remove.
      const merges = needsMerge(step, live) || (inFull && transferPatch(step, live)?.managedFields !== undefined);
      return applyStep(client, step, { dryRun: true, metadataOnly: !inFull, merges });
    }
    case 'put':
      return put(client, step, DRY);
    case 'metadata':
      return client.patch(step, { metadata: ownMetadataPatch(body, live) }, DRY);
    case 'recreate':
    case 'apply-or-recreate':
      return dryRunReplacement(client, step, live);
    case 'none':
      return live;
  }
}

/**
 * Dry-runs the step without the values that `blockers` hold, such as node ports, and throws if a field is invalid. The
 * server allocates a Service's ports before it validates the rest, so a port conflict can hide another error.
 */
export async function dryRunWithoutBlockers(
  client: Client,
  step: Step,
  blockers: readonly LiveObject[],
): Promise<void> {
  const body = blockers.reduce((rest, { object }) => withoutAllocationsOf(object, rest), step.body);
  if (body === step.body) return;
  await dryRun(client, { ...step, body }).catch((error: unknown) => {
    if (!(error instanceof ApiError) || error.causes.some(({ field }) => field)) throw error;
  });
}

/** Dry-runs a replacement, both as a create and as an apply. The old object is deleted if this passes. */
async function dryRunReplacement(client: Client, step: Step, live: StoredObject): Promise<StoredObject | undefined> {
  // The apply checks the `patch` permission, and reports mistyped fields best. Its other errors concern the old object.
  const asApply = client
    .apply(step, step.body, { dryRun: true, metadataOnly: !step.mayBeUnchanged })
    .catch((error: unknown): undefined => {
      if (!(error instanceof ApiError) || schemaErrorsOf(error).length > 0 || isDeniedByRbac(error)) throw error;
    });
  const outcomes = await Promise.allSettled([asApply, dryRunCreation(client, step, live)]);
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  return step.mayBeUnchanged ? asApply : undefined;
}

/** Dry-runs a create. A 409 counts as success, because the server validates the object before it checks the name. */
async function dryRunCreation(client: Client, step: Step, live: StoredObject): Promise<undefined> {
  try {
    await client.create(step, withoutAllocationsOf(live, step.body), DRY).catch(ignoring(409));
  } catch (error) {
    // Quotas are checked last, so everything else has passed. Deleting the old object frees its share of an object
    // count quota, but may free less CPU, memory or storage than the new one requests.
    if (!hasStatus(error, 403)) throw error;
    const requested = /exceeded quota: .* requested: (\S+)/.exec(error.message)?.[1];
    if (requested === undefined || /cpu|memory|storage|hugepages|requests\.|limits\./.test(requested)) throw error;
  }
  return undefined;
}
