import type { V1Namespace } from '@kubernetes/client-node';
import { defineKind, failed, PHASE, ready } from './kind.ts';

export const namespace = defineKind<V1Namespace>({
  phase: PHASE.definitions,
  blocksLaterPhases: true,
  dataLossRisk: () => 'everything in it would be deleted with it',
  health: ({ status }) => (status?.phase === 'Terminating' ? failed('it is being deleted') : ready('')),
});
