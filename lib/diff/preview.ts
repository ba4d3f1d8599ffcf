import type { FieldChange, Preview, PreviewedRemoval, PreviewedStep } from '../events.ts';
import { withoutAllocationsOf } from '../kinds/index.ts';
import { ApiError } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { queriesForDiffs } from '../observe/list-queries.ts';
import { listMembers } from '../observe/members.ts';
import { exactObject } from '../ownership/exact-object.ts';
import { fieldPath, fieldSetOf, unionOf } from '../ownership/managed-fields.ts';
import { ownMetadataPatch } from '../plan/apply/action.ts';
import { targetsNeedingPatch } from '../plan/retirement/targets.ts';
import type { Plan, Removal, Step } from '../plan/types.ts';
import { identityKey } from '../resource/identity.ts';
import {
  type Fields,
  type FieldSet,
  type KubeObject,
  mergeDeep,
  type StoredObject,
  withValueAt,
} from '../resource/object.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { toJson } from '../util/json.ts';
import { applyStep } from '../write/apply.ts';
import { dryRun } from '../write/dry-run.ts';
import { diff } from './fields.ts';

const LARGE_OBJECT_BYTES = 100_000;
const LARGE_OBJECTS_AT_ONCE = 8;

/**
 * Returns a preview of a validated plan, with the fields that each write would change. It only reads and dry-runs.
 * With 'no-dry-runs', the diffs can include values that the server only spells differently, but they don't depend on the
 * user's rights.
 */
export async function preview(
  client: Client,
  plan: Plan,
  dryRunResults: Readonly<Record<string, StoredObject>> | 'no-dry-runs',
): Promise<Omit<Preview, 'unchecked'>> {
  const discovery = await client.cachedDiscovery();
  // A list of large objects, or many of them in flight, would take several times their size in memory.
  const isLarge = averageSizeOf(plan.steps.filter(({ action }) => action === 'update')) > LARGE_OBJECT_BYTES;
  const { members } = await listMembers(
    client,
    discovery,
    plan.policy.release,
    queriesForDiffs(isLarge ? [] : plan.steps),
  );
  const listed = new Map(members.map(({ id, object }) => [identityKey(id), object]));
  const describe = async (step: Step): Promise<PreviewedStep> => {
    const { id, source, phase, note } = step;
    const serverResult = async (live: StoredObject): Promise<KubeObject | undefined> =>
      dryRunResults === 'no-dry-runs' ? undefined : resultOf(client, step, live, dryRunResults[identityKey(id)]);
    const changes = await diffOf(client, step, listed.get(identityKey(id)), serverResult);
    // If the user may not dry-run the write, only the diff can show that suspected drift is not a change.
    const action = step.mayBeUnchanged && changes.length === 0 ? 'none' : step.action;
    return { id, source, phase, action, note, diff: changes, ...(step.isTask && { isTask: true }) };
  };
  const steps = await mapConcurrently(plan.steps, describe, isLarge ? LARGE_OBJECTS_AT_ONCE : undefined);
  const patched = new Set(targetsNeedingPatch(plan.removals));
  const removals = plan.removals
    .toSorted((a, b) => b.phase - a.phase)
    .map((removal): PreviewedRemoval => {
      const { id, fate, reason } = removal;
      return {
        id,
        fate,
        reason,
        diff: patched.has(removal) ? preparationOf(removal) : [],
        ...(removal.isTask && { isTask: true }),
      };
    });

  const hooks = plan.hooks.map(({ id, source, phase, action, note, isTask, event }): PreviewedStep => ({
    id,
    source,
    phase,
    action,
    note,
    diff: [],
    ...(isTask && { isTask }),
    hook: event,
  }));
  const hasChanges =
    hooks.some(({ hook }) => hook !== 'test') ||
    patched.size > 0 ||
    plan.steps.some(({ isRecurring }, index) => !isRecurring && steps[index]?.action !== 'none') ||
    plan.removals.some(({ isRecurring, fate }) => !isRecurring && (fate === 'prune' || fate === 'let-go'));
  return { namespace: plan.policy.release.namespace, steps: [...steps, ...hooks], removals, hasChanges };
}

function averageSizeOf(steps: readonly Step[]): number {
  return steps.reduce((sum, { body }) => sum + toJson(body).length, 0) / Math.max(steps.length, 1);
}

async function diffOf(
  client: Client,
  step: Step,
  listed: StoredObject | undefined,
  serverResult: (live: StoredObject) => Promise<KubeObject | undefined>,
): Promise<FieldChange[]> {
  const live = step.action === 'none' || step.action === 'create' ? undefined : (listed ?? (await client.get(step)));
  if (live === undefined) return [];
  if (step.write === 'metadata') return diffOfPatch(live, { metadata: ownMetadataPatch(step.body, live) });
  const result = await serverResult(live).catch((error: unknown) => {
    if (!(error instanceof ApiError)) throw error;
  });
  const expected = (): KubeObject => (step.write === 'apply' ? exactObject(step, live) : step.body);
  return diff(live, { live, wanted: step.body, result: result ?? expected(), owned: removable(step, live) });
}

/**
 * Returns the object as the server would store it. An object that would be recreated is dry-run under an unused name,
 * because a dry run under its own name would be an update.
 */
async function resultOf(
  client: Client,
  step: Step,
  live: StoredObject,
  dryRunResult: StoredObject | undefined,
): Promise<KubeObject | undefined> {
  if (step.write === 'put' || step.write === 'apply') return dryRunResult ?? dryRun(client, step, { inFull: true });
  const name = `davit-${live.metadata.uid.slice(0, 8)}`;
  const body = withValueAt(withoutAllocationsOf(live, step.body), ['metadata', 'name'], name);
  const result = await applyStep(client, { ...step, id: { ...step.id, name }, body }, { dryRun: true });
  return withValueAt(result, ['metadata', 'name'], step.id.name);
}

/** Returns the fields that the write could remove if the template lacks them. Its result shows which it does remove. */
function removable(step: Step, live: StoredObject): FieldSet {
  const entries = live.metadata.managedFields?.filter(({ subresource }) => !subresource) ?? [];
  // Leave out the revision annotation, which the Deployment controller sets again.
  const revision = fieldPath('metadata', 'annotations', 'deployment.kubernetes.io/revision');
  if (entries.length > 0) return withValueAt(unionOf(entries), revision, undefined);
  const content = Object.keys(live).map((key) => [`f:${key}`, {}] as const);
  return {
    ...Object.fromEntries(content),
    'f:metadata': step.write === 'apply' ? { 'f:labels': {}, 'f:annotations': {} } : { '.': {} },
  };
}

function preparationOf({ object, retirement }: Removal): FieldChange[] {
  return diffOfPatch(object, retirement?.prepare ?? {});
}

function diffOfPatch(live: StoredObject, patch: Fields): FieldChange[] {
  return diff(live, { live, wanted: patch, result: mergeDeep<Fields>(live, patch), owned: fieldSetOf(patch) });
}
