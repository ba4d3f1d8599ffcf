import { ClusterError } from '../../errors.ts';
import { ignoring } from '../../kube/api-error.ts';
import { queryFor } from '../../kube/client.ts';
import { watch } from '../../kube/watch.ts';
import type { Step } from '../../plan/types.ts';
import { type StoredObject, valueAt } from '../../resource/object.ts';
import type { Session } from '../../session.ts';
import { applyStep } from '../../write/apply.ts';

/** A TTL of this length outlasts the retries of any request. */
const SAFE_TTL_SECONDS = 300;
/** A short watch is enough, because the server sends past events immediately. */
const REPLAY_SECONDS = 1;

/** Checks whether a Job could finish and be deleted between two attempts to create it, and so be run twice. */
export function isShortTtlJob({ isTask, body }: Step): boolean {
  const ttl = valueAt(body, 'spec', 'ttlSecondsAfterFinished');
  return isTask && typeof ttl === 'number' && ttl < SAFE_TTL_SECONDS;
}

/** Creates the Job. A failed request is retried only if a watch from before it shows that the Job was not created. */
export async function createOnce(
  { client, signal }: Session,
  step: Step,
  resourceVersion: string | undefined,
): Promise<StoredObject> {
  const query = queryFor(step);
  const { resourceVersion: since } = await client.list(query);
  const replay = async (): Promise<StoredObject | 'none'> => {
    for await (const { type, object } of watch(client, query, { since, signal, seconds: REPLAY_SECONDS })) {
      if (type === 'ADDED') return object;
    }
    return 'none';
  };
  const findEarlierWrite = async (): Promise<StoredObject | undefined> => {
    const found = (await replay().catch(ignoring(410))) ?? (await client.get(step));
    if (found) return found === 'none' ? undefined : found;
    throw new ClusterError(
      "it may have run and been cleaned up while the server was unreachable, so it isn't run again",
    );
  };
  return applyStep(client, step, { resourceVersion, findEarlierWrite });
}
