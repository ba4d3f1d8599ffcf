import type { Discovery } from '../resource/discovery.ts';
import type { Observer } from '../rollout/observer.ts';
import type { Waiter } from '../rollout/waits.ts';
import type { Session } from '../session.ts';
import type { CascadeCheck } from '../validate/cascade-check.ts';
import type { WasFailingBefore } from './unchanged-workloads.ts';

/** What it takes to carry out a plan. Its signal also aborts when the lock is lost. */
export interface ExecutionContext extends Session, Observer, Waiter {
  readonly discovery: Discovery;
  /** Throws if the run may write no more. */
  readonly checkMayWrite: () => void;
  readonly checkCascade: CascadeCheck;
  readonly letLockLapse: () => Promise<void>;
  /** Present if the run may be rolled back. */
  readonly wasFailingBefore?: WasFailingBefore;
}
