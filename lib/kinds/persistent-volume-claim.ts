import type { V1PersistentVolumeClaim, V1StorageClass } from '@kubernetes/client-node';
import { defineKind, failed, PHASE, progressing, ready, unverified } from './kind.ts';

const STORAGE_CLASS = { group: 'storage.k8s.io', kind: 'StorageClass' };

const dataLossRisk = (): string => "its volume's data may be deleted with it";

export const persistentVolume = defineKind({ phase: PHASE.configuration, timeoutSeconds: 30, dataLossRisk });

export const persistentVolumeClaim = defineKind<V1PersistentVolumeClaim>({
  phase: PHASE.configuration,
  advice: 'Check its storageClassName, and that there is a provisioner or a free PersistentVolume for it.',
  dataLossRisk,
  mutableFields: /^spec\.(resources\.requests|volumeAttributesClassName)\b/,
  health({ spec, status }, { related, isForbidden }) {
    if (status?.phase === 'Lost') return failed('it has lost its volume');
    if (status?.phase === 'Bound') return ready('bound');
    // The API server has already filled in the default StorageClass, if there is one.
    const name = spec?.storageClassName;
    if (!name) return progressing('it is not bound, and has no storage class');
    const classes = related<V1StorageClass>(STORAGE_CLASS, {});
    if (isForbidden(STORAGE_CLASS)) return unverified("it is not bound yet, and its storage class can't be read");
    const own = classes?.find(({ metadata }) => metadata.name === name);
    if (own?.volumeBindingMode === 'WaitForFirstConsumer') return ready('it binds on first use');
    return progressing(classes && !own ? `there is no storage class ${name}` : 'it is not bound');
  },
});
