import { kindKey } from '../resource/identity.ts';
import { keepMarkOf } from '../resource/keep-annotations.ts';
import { controllerOf, filterLabelsAndAnnotations, type StoredObject } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import { CRD } from './custom-resource-definition.ts';

/** The kinds that hold data or other objects, which a later deploy can't restore. */
export const IRREPLACEABLE_KINDS: readonly string[] = ['PersistentVolumeClaim', 'PersistentVolume', 'Namespace', CRD];

/**
 * Checks whether the garbage collector must not delete this object with its owner: it holds data or has a keep mark.
 */
export function isIrreplaceable(live: LiveObject): boolean {
  const holdsData = IRREPLACEABLE_KINDS.includes(kindKey(live.id)) && !isEphemeralVolume(live);
  return holdsData || ownKeepMarkOf(live.object) !== undefined;
}

/**
 * Returns the object's keep mark, unless a controller only copied it there, as from a Deployment to its ReplicaSets.
 */
export function ownKeepMarkOf({ metadata }: StoredObject): string | undefined {
  if (keepMarkOf(metadata) === undefined) return undefined;
  const copies = metadata.managedFields?.filter(({ manager }) => manager === 'kube-controller-manager') ?? [];
  const isCopied = (key: string, field: string): boolean =>
    copies.some(({ fieldsV1 }) => fieldsV1?.['f:metadata']?.[`f:${field}`]?.[`f:${key}`]);
  return keepMarkOf(filterLabelsAndAnnotations(metadata, (key, _value, field) => !isCopied(key, field)));
}

/**
 * Checks whether this is the PersistentVolumeClaim of an ephemeral volume, which is meant to be deleted with its pod:
 * https://kubernetes.io/docs/concepts/storage/ephemeral-volumes/#persistentvolumeclaim-naming
 */
function isEphemeralVolume({ id, object }: LiveObject): boolean {
  const controller = controllerOf(object);
  const isByKubernetes = object.metadata.managedFields?.some(({ manager }) => manager === 'kube-controller-manager');
  return controller?.kind === 'Pod' && id.name.startsWith(`${controller.name}-`) && isByKubernetes === true;
}
