import { CRD } from '../../kinds/custom-resource-definition.ts';
import { kindKey, nameOf, type Identity } from '../../resource/identity.ts';
import { valueAt } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import type { Policy } from '../types.ts';

/** What is lost with an object that no later deploy can bring back. Such an object is deleted only with consent. */
export function dataLossRiskOf({ id, object }: LiveObject): string | undefined {
  switch (kindKey(id)) {
    case 'Namespace':
      return 'everything in it would go with it';
    case CRD:
      return 'all its instances would go with it';
    case 'PersistentVolume':
    case 'PersistentVolumeClaim':
      return "its volume's data may go with it";
    case 'StatefulSet.apps': {
      const policy = valueAt(object, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted');
      return policy === 'Delete' ? 'its volume claims would go with it' : undefined;
    }
    default:
      return undefined;
  }
}

export function hasConsent(id: Identity, { allowDelete }: Policy): boolean {
  return isNamedBy(allowDelete, id);
}

/** Whether one of these, each `KIND` or `KIND/NAME`, stands for the object. */
export function isNamedBy(names: readonly string[], id: Identity): boolean {
  const kinds = [id.kind, kindKey(id)].map((kind) => kind.toLowerCase());
  return names.some((each) => {
    const [kind = '', name = id.name] = each.split('/');
    return kinds.includes(kind.toLowerCase()) && name === id.name;
  });
}

export function consentFor(id: Identity): string {
  return `To consent, pass --allow-delete ${nameOf(id)}`;
}
