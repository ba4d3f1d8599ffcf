import PQueue from 'p-queue';
import { DavitError, TimeoutError } from '../errors.ts';
import type { Emit } from '../events.ts';
import { ApiError } from '../kube/api-error.ts';
import type { Cluster } from '../kube/client.ts';
import type { KubeObject } from '../resource/object.ts';
import type { Redact } from '../redaction/redactor.ts';
import type { Catalog } from '../plan/cluster-state.ts';
import type { Observer } from '../rollout/observer.ts';
import type { Waiter } from '../rollout/waits.ts';
import type { CascadeCheck } from '../validate/cascade-check.ts';
import type { WasFailingBefore } from './failing-before.ts';
import { explainRefusal } from '../kube/explain-api-error.ts';

/** What it takes to talk to a cluster about one input. */
export interface Connection {
  readonly cluster: Cluster;
  readonly emit: Emit;
  readonly redact: Redact;
  /** From here on, `redact` takes out the values of the Secrets among these. */
  readonly keepSecret: (objects: readonly KubeObject[]) => void;
  readonly signal: AbortSignal;
}

/** What it takes to carry out a plan. Its signal also aborts when the lock is lost. */
export interface Run extends Connection, Observer, Waiter {
  readonly catalog: Catalog;
  /** Throws if the run may write no more. */
  readonly checkMayWrite: () => void;
  readonly checkCascade: CascadeCheck;
  readonly letLockLapse: () => Promise<void>;
  /** Present if the run may be rolled back. */
  readonly wasFailingBefore?: WasFailingBefore;
}

/** Below one connection's limit of 100 streams, with room for the lock's renewals. */
const CONCURRENCY = 64;

/** Runs the tasks side by side. Once one has thrown, no further one starts. */
export function mapConcurrently<Item, Result>(
  items: readonly Item[],
  task: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const queue = new PQueue({ concurrency: CONCURRENCY });
  queue.on('error', () => queue.clear());
  return queue.addAll(items.map((item) => () => task(item)));
}

/** How the work on one object ended, given the error that ended it. An error that is a bug of davit's is rethrown. */
export function setbackFrom(
  error: unknown,
  { signal, redact }: Connection,
): { state: 'failed' | 'timed-out' | 'unfinished'; detail: string } {
  if (signal.aborted && error === signal.reason) return { state: 'unfinished', detail: 'the run was stopped' };
  if (!(error instanceof DavitError)) throw error;
  const detail = error instanceof ApiError ? explainRefusal(error, redact) : redact(error.message);
  return { state: error instanceof TimeoutError ? 'timed-out' : 'failed', detail };
}
