import { ClusterError } from '../errors.ts';
import { ignoring } from '../kube/api-error.ts';
import type { Client, WriteOptions } from '../kube/client.ts';
import type { Removal } from '../plan/types.ts';
import { isPrepared } from '../plan/retirement/targets.ts';
import { mergeDeep } from '../resource/object.ts';

export const NOT_PREPARED = "it doesn't show its Retirement's prepare patch. Check that those fields exist in its kind";

/** Patches a Retirement's target. The server drops a field that it doesn't know, so the result is checked. */
export async function prepareTarget(client: Client, target: Removal, options: WriteOptions = {}): Promise<void> {
  const patch = mergeDeep(target.retirement?.prepare ?? {}, { metadata: { uid: target.object.metadata.uid } });
  const object = await client.patch(target, patch, options).catch(ignoring(404));
  if (object && !isPrepared({ ...target, object })) throw new ClusterError(NOT_PREPARED);
}
