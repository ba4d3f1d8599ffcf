import type { ObjectResult } from '../events.ts';
import type { Step } from '../plan/types.ts';
import type { Discovery } from '../resource/discovery.ts';
import type { Observer } from '../rollout/observer.ts';
import type { Waiter } from '../rollout/waits.ts';
import type { Session } from '../session.ts';
import type { CascadeCheck } from '../validate/cascade-check.ts';

/** What it takes to carry out a plan. Its signal also aborts when the lock is lost. */
export interface ExecutionContext extends Session, Observer, Waiter {
  readonly discovery: Discovery;
  /** Whether the step could not be validated before the run's first write. */
  readonly isDeferred: (step: Step) => boolean;
  /** Throws if the run may write no more. */
  readonly checkMayWrite: () => void;
  readonly checkCascade: CascadeCheck;
  readonly letLockLapse: () => Promise<void>;
  /** Present if the run may be rolled back. */
  readonly wasFailingBefore?: WasFailingBefore;
}

/** Whether a result is a setback that the run did not cause, and that a rollback therefore can't cure. */
export type WasFailingBefore = (result: Pick<ObjectResult, 'id' | 'verdict'>) => boolean;
