import { defineKind, ready } from './kind.ts';
import { isObserved, NOT_OBSERVED } from './status/status.ts';

export const podDisruptionBudget = defineKind<unknown>({
  timeoutSeconds: 30,
  health: (object) => (isObserved(object) ? ready('in effect') : NOT_OBSERVED),
});
