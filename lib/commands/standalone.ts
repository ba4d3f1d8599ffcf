import { ClusterError } from '../errors.ts';
import type { Action, Preview } from '../events.ts';
import { PHASE } from '../kinds/kind.ts';
import { readNamespace } from '../observe/release-state.ts';
import type { Discovery } from '../resource/discovery.ts';
import type { Reference } from '../resource/resource.ts';
import type { PodCheckOptions } from '../rollout/observer.ts';
import type { Session } from '../session.ts';

/** Runs discovery, and throws if the namespace doesn't exist. */
export async function discoverFor({ client }: Session, name: string): Promise<Discovery> {
  const [discovery, namespace] = await Promise.all([client.discover(), readNamespace(client, name)]);
  if (namespace === 'missing') throw new ClusterError(`The namespace ${name} does not exist. Check its name.`);
  return discovery;
}

export function verifyOptionsOf({
  verifyResult,
  failureGraceSeconds,
  settleSeconds,
}: PodCheckOptions & { verifyResult: boolean }): PodCheckOptions & { verifyResult: boolean } {
  return { verifyResult, failureGraceSeconds, settleSeconds };
}

/** Describes the writes of `restart` or `run` for the caller's `approve`. */
export function previewOfWrites(
  namespace: string,
  targets: readonly Reference[],
  action: Action,
  note: string,
): Preview {
  const steps = targets.map(({ id }) => ({ id, source: '', phase: PHASE.workloads, action, note, diff: [] }));
  return { namespace, steps, removals: [], unchecked: [], hasChanges: true };
}
