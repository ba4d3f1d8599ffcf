import { ClusterError } from '../../errors.ts';
import { ignoring } from '../../kube/api-error.ts';
import { queryFor } from '../../kube/client.ts';
import { watch } from '../../kube/watch.ts';
import type { Step } from '../../plan/types.ts';
import { type StoredObject, valueAt } from '../../resource/object.ts';
import type { Session } from '../../session.ts';
import { applyStep } from '../../write/apply.ts';

/** Longer than any request is retried. */
const LASTING_SECONDS = 300;
/** The server replays the past at once. */
const REPLAY_SECONDS = 1;

/** Whether a Job can end and be cleaned up between two attempts at creating it, so that the second would run it again. */
export function isShortTtlJob({ isTask, body }: Step): boolean {
  const ttl = valueAt(body, 'spec', 'ttlSecondsAfterFinished');
  return isTask && typeof ttl === 'number' && ttl < LASTING_SECONDS;
}

/** Creates it, and retries only if the server's history shows that no earlier attempt has landed. */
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
  const findLanded = async (): Promise<StoredObject | undefined> => {
    const found = (await replay().catch(ignoring(410))) ?? (await client.get(step));
    if (found) return found === 'none' ? undefined : found;
    throw new ClusterError(
      "it may have run and been cleaned up while the server was out of reach, so it isn't run again",
    );
  };
  return applyStep(client, step, { resourceVersion, findLanded });
}
