import type { Client, WriteOptions } from '../kube/client.ts';
import { withLiveValuesAt } from '../ownership/exact-object.ts';
import { metadataOfOthers } from '../ownership/managed-fields.ts';
import { withoutHandEditsOfPodTemplate } from '../ownership/hand-edits.ts';
import { keepMarksIn } from '../resource/keep-annotations.ts';
import type { Step } from '../plan/types.ts';
import {
  mergeDeep,
  valueAt,
  withValueAt,
  type Fields,
  type KubeObject,
  type StoredObject,
} from '../resource/object.ts';
import { applyStep } from './apply.ts';
import { retryingConflicts } from '../kube/retry-on-conflict.ts';

/** Writes a step with the `replace` method: a PUT that preserves finalizers, ownerReferences and others' keep marks. */
export function put(
  client: Client,
  step: Step,
  options: WriteOptions & { check?: (live: StoredObject) => void } = {},
): Promise<StoredObject> {
  return retryingConflicts(async () => {
    const live = await client.get(step);
    if (live === undefined) return applyStep(client, step, options);
    options.check?.(live);
    const body = withLiveValuesAt(step.settings.ignoredFields ?? [], step.body, live);
    return client.replace(step, replacementFor(body, live), options);
  });
}

function replacementFor(body: KubeObject, live: StoredObject): KubeObject {
  const both = [live.metadata, body.metadata];
  const owners = new Map(
    both.flatMap(({ ownerReferences = [] }) => ownerReferences).map((owner) => [owner.uid, owner]),
  );
  const metadata = {
    ...mergeDeep<Fields>(keepMarksIn(metadataOfOthers(live)), { ...body.metadata }),
    resourceVersion: live.metadata.resourceVersion,
    finalizers: [...new Set(both.flatMap(({ finalizers = [] }) => finalizers))],
    ownerReferences: [...owners.values()],
    managedFields: withoutHandEditsOfPodTemplate(live),
  };
  // A PUT without `spec.replicas` would reset the value that an autoscaler has set.
  const replicas = valueAt(body, 'spec', 'replicas') ?? valueAt(live, 'spec', 'replicas');
  // Where a kind has no status subresource, a PUT without the status would erase it.
  return withValueAt({ ...body, metadata, status: live.status }, ['spec', 'replicas'], replicas);
}
