import { InputError } from '../errors.ts';
import { isDeniedByRbac } from '../kube/api-error.ts';
import { explainApiError } from '../kube/explain-api-error.ts';
import { isPrepared } from '../plan/retirement/targets.ts';
import type { Plan } from '../plan/types.ts';
import { nameOf, summarizeObjects } from '../resource/identity.ts';
import { isTerminating } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import type { Session } from '../session.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { isRejection } from './dry-runs.ts';

/** Dry-runs a plan's deletions, and throws if the server rejects one. Returns warnings for those it could not check. */
export async function validateDeletions({ client }: Session, plan: Plan): Promise<string[]> {
  const { steps, removals, policy } = plan;
  if (policy.skipValidation) return [];
  // Skip targets that still lack their Retirement's patch, since a webhook may only allow the deletion after it.
  const pruned = removals.filter((removal) => removal.fate === 'prune' && isPrepared(removal));
  const replaced = steps.flatMap(({ id, api, live, write }) =>
    write === 'recreate' && live ? [{ id, api, object: live }] : [],
  );
  const deletions: LiveObject[] = [...pruned, ...replaced].filter(({ object }) => !isTerminating(object));
  const results = await mapConcurrently(deletions, async (live) => {
    try {
      await client.delete(live, 'Background', { dryRun: true, anyVersion: true });
      return [];
    } catch (error) {
      if (!isRejection(error)) throw error;
      return [{ id: live.id, error }];
    }
  });

  const forbidden = results.flat().filter(({ error }) => isDeniedByRbac(error));
  const rejections = results.flat().filter(({ error }) => !isDeniedByRbac(error));
  const problems = rejections.map(({ id, error }) => `${nameOf(id)} can't be deleted: ${explainApiError(error)}`);
  const changed = [...steps.filter(({ action }) => action !== 'none'), ...pruned];
  const changesAdmission = changed.some(({ id }) => id.group === 'admissionregistration.k8s.io');
  if (problems.length > 0 && !changesAdmission) throw new InputError(problems.map((message) => ({ message })));
  return [
    ...problems.map((problem) => `Unless this run's change to the admission rules allows it, ${problem}`),
    ...(forbidden.length > 0
      ? [`Not validated, for lack of the right to delete them: ${summarizeObjects(forbidden)}.`]
      : []),
  ];
}
