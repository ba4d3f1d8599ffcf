import type { ObjectResult } from '../events.ts';
import type { Step } from '../plan/types.ts';
import type { Discovery } from '../resource/discovery.ts';
import type { Observer } from '../rollout/observer.ts';
import type { TaskWaitContext } from '../rollout/waits.ts';
import type { Session } from '../session.ts';
import type { CascadeCheck } from '../validate/cascade-check.ts';
import type { RetryPolicy } from '../write/retry-admission.ts';

/** Everything that is needed to execute a plan. Its signal also aborts when the lock is lost. */
export interface ExecutionContext extends Session, Observer, TaskWaitContext {
  readonly discovery: Discovery;
  /** Whether the step could not be validated before the run's first write. */
  readonly isDeferred: (step: Step) => boolean;
  /** Throws if the run has been stopped or has lost its lock. */
  readonly checkMayWrite: () => void;
  readonly checkCascade: CascadeCheck;
  readonly freeSecretQuota: RetryPolicy['freeSecretQuota'];
  readonly stopRenewingLock: () => Promise<void>;
  /** Set once the unchanged workloads have been checked, before the first write. */
  readonly wasFailingBefore?: WasFailingBefore;
}

/** Checks whether a failure or timeout predates the run, in which case undoing the run can't fix it. */
export type WasFailingBefore = (result: Pick<ObjectResult, 'id' | 'verdict'>) => boolean;
