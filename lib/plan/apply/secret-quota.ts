import { isSecret } from '../../resource/object.ts';
import type { Plan, Step } from '../types.ts';
import type { ApiErrorText } from './prerequisites.ts';

// A release's revisions are Secrets, so they count towards a ResourceQuota. They must never keep a deploy from creating
// its own Secrets, so a run deletes revisions when that happens.

/** Counts the Secrets that the steps create, or delete and create again. */
export function secretsCreatedBy(steps: readonly Step[]): number {
  return steps.filter(({ body, live, write }) => isSecret(body) && (live === undefined || write.endsWith('recreate')))
    .length;
}

/** If a quota has rejected a Secret, returns how many Secrets are in use beyond its limit, which is usually none. */
export function secretsOverQuota({ body }: Step, { status, message }: ApiErrorText): number | undefined {
  const [, used, limit] = /exceeded quota: .*used: \S*secrets=(\d+)\b.*limited: \S*secrets=(\d+)\b/.exec(message) ?? [];
  return status === 403 && isSecret(body) && used !== undefined ? Number(used) - Number(limit) : undefined;
}

/** Checks whether a quota has rejected the step, and deleting the release's revisions would make enough room. */
export function isBlockedByRevisions(step: Step, error: ApiErrorText, { steps, policy, revisionCount }: Plan): boolean {
  const excess = secretsOverQuota(step, error);
  if (excess === undefined || step.id.namespace !== policy.release.namespace) return false;
  return excess + secretsCreatedBy(steps.filter(({ live }) => live === undefined)) <= revisionCount;
}
