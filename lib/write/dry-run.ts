import { withoutAllocationsOf } from '../kinds/index.ts';
import { ApiError, hasStatus, ignoring, lacksRights } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { mistakesIn } from '../kube/explain-api-error.ts';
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
 * Asks the server whether it would accept the step's write. Gives the result, where one can be had. Unless it is an
 * update's and is asked for `inFull`, that may be only its metadata.
 */
export async function dryRun(client: Client, step: Step, { inFull = false } = {}): Promise<StoredObject | undefined> {
  const { write, body, live } = step;
  if (live === undefined) return applyStep(client, step, DRY);
  switch (write) {
    case 'apply': {
      // Until the handover, an apply keeps fields that the real one will remove.
      const merges = needsMerge(step, live) || (inFull && transferPatch(step, live)?.managedFields !== undefined);
      return applyStep(client, step, { dryRun: true, metadataOnly: !inFull, merges });
    }
    case 'put':
      return put(client, step, DRY);
    case 'metadata':
      return client.patch(step, { metadata: ownMetadataPatch(body, live) }, DRY);
    case 'recreate':
    case 'apply-or-recreate':
      return dryRunSuccessor(client, step, live);
    case 'none':
      return live;
  }
}

/** The server takes a Service's ports before it validates the rest, so a refusal for a port can hide a mistake. */
export async function dryRunBeside(client: Client, step: Step, blockers: readonly LiveObject[]): Promise<void> {
  const body = blockers.reduce((rest, { object }) => withoutAllocationsOf(object, rest), step.body);
  if (body === step.body) return;
  await dryRun(client, { ...step, body }).catch((error: unknown) => {
    if (!(error instanceof ApiError) || error.causes.some(({ field }) => field)) throw error;
  });
}

/** The old object is deleted on the strength of this, so it has to pass both as a new object and as an apply. */
async function dryRunSuccessor(client: Client, step: Step, live: StoredObject): Promise<StoredObject | undefined> {
  // Only an apply needs the right to patch, and it names mistyped fields best. Its other refusals are about the old object.
  const asApply = client
    .apply(step, step.body, { dryRun: true, metadataOnly: !step.mayBeUnchanged })
    .catch((error: unknown): undefined => {
      if (!(error instanceof ApiError) || mistakesIn(error).length > 0 || lacksRights(error)) throw error;
    });
  const outcomes = await Promise.allSettled([asApply, dryRunCreation(client, step, live)]);
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  return step.mayBeUnchanged ? asApply : undefined;
}

/** The server validates a new object first, and only then finds its name taken. */
async function dryRunCreation(client: Client, step: Step, live: StoredObject): Promise<undefined> {
  try {
    await client.create(step, withoutAllocationsOf(live, step.body), DRY).catch(ignoring(409));
  } catch (error) {
    // Quotas are checked last, so all else has passed. The old object frees its place in a count of objects, but it
    // may not free as much of an amount as the new one asks for.
    const [, requested] = (hasStatus(error, 403) && /exceeded quota: .* requested: (\S+)/.exec(error.message)) || [];
    if (requested === undefined || /cpu|memory|storage|hugepages|requests\.|limits\./.test(requested)) throw error;
  }
  return undefined;
}
