import { isDeepStrictEqual } from 'node:util';
import type { V1ResourceQuota } from '@kubernetes/client-node';
import { defineKind, PHASE, ready } from './kind.ts';
import { NOT_OBSERVED } from './status/status.ts';

export const resourceQuota = defineKind<V1ResourceQuota>({
  phase: PHASE.configuration,
  timeoutSeconds: 30,
  blocksLaterPhases: true,
  constrainsOthers: true,
  health: ({ spec, status }) => (isDeepStrictEqual(spec?.hard, status?.hard) ? ready('in effect') : NOT_OBSERVED),
});
