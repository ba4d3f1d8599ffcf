import type { V1PersistentVolumeClaim } from '@kubernetes/client-node';
import { defineKind, failed, PHASE, ready, unverified } from './kind.ts';

export const persistentVolumeClaim = defineKind<V1PersistentVolumeClaim>({
  phase: PHASE.configuration,
  health({ status }) {
    if (status?.phase === 'Lost') return failed('it has lost its volume');
    // Many claims bind only on first use. A workload that needs this one can't become ready without it.
    return status?.phase === 'Bound' ? ready('bound') : unverified('it is not bound yet');
  },
});
