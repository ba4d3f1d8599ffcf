import { ClusterError } from '../errors.ts';
import { ignoring } from '../kube/api-error.ts';
import type { Client, WriteOptions } from '../kube/client.ts';
import type { Removal } from '../plan/types.ts';
import { isPrepared } from '../plan/retirement/targets.ts';
import { mergeDeep } from '../resource/object.ts';

export const NOT_PREPARED =
  "its Retirement's prepare patch is not in effect. Check that the patched fields exist in its kind";

/**
 * Applies a Retirement's `prepare` patch to a target. It checks the result, because the server drops unknown fields.
 */
export async function prepareTarget(client: Client, target: Removal, options: WriteOptions = {}): Promise<void> {
  const patch = mergeDeep(target.retirement?.prepare ?? {}, { metadata: { uid: target.object.metadata.uid } });
  const object = await client.patch(target, patch, options).catch(ignoring(404));
  if (object && !isPrepared({ ...target, object })) throw new ClusterError(NOT_PREPARED);
}
