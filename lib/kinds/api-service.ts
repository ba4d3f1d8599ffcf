import { defineKind, PHASE, progressing, ready } from './kind.ts';
import { conditionOf, unlessStatusIsStale, explanationOf, NOT_OBSERVED } from './status/status.ts';

export const apiService = defineKind<unknown>({
  phase: PHASE.admission,
  advice: 'Check that its Service has ready pods, and that their certificate is signed by the CA in its caBundle.',
  health(object, context) {
    const available = conditionOf(object, 'Available');
    if (available === undefined) return NOT_OBSERVED;
    if (available.status !== 'True') return progressing(explanationOf(available));
    return unlessStatusIsStale(ready('available'), object, context, available);
  },
});
