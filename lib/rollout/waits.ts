import { TimeoutError } from '../errors.ts';
import type { Emit } from '../events.ts';
import { isUnverifiedTask, rulesOf } from '../kinds/index.ts';
import { nameOf } from '../resource/identity.ts';
import type { KubeObject } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import type { InformerFactory } from './informer-factory.ts';
import { until, type WaitOptions } from './wait-until.ts';

export interface Waiter {
  readonly informers: InformerFactory;
  readonly emit: Emit;
  /** A deploy never waits for a running task that has `verify: "false"`, but a command that only removes does. */
  readonly awaitsUnverifiedTasks: boolean;
}

interface RestingTask extends LiveObject {
  readonly hasStarted: boolean;
}

/** Waits while a task is running, and gives it as it is then. Anything that is no task is at rest already. */
export async function untilAtRest(waiter: Waiter, live: LiveObject, waitOptions: WaitOptions): Promise<RestingTask> {
  const { informers, emit, awaitsUnverifiedTasks } = waiter;
  const { task } = rulesOf(live.object);
  const isAwaited = awaitsUnverifiedTasks || !isUnverifiedTask(live.object);
  let isAnnounced = false;
  const resting = await until(informers, live, waitOptions, (view) => {
    const state = task && !view.isGone ? task.state(view.object, view) : 'succeeded';
    if (state !== 'running' || !isAwaited)
      return state && { ...live, object: view.object, hasStarted: state !== 'idle' };
    if (!isAnnounced) {
      emit({ type: 'warning', message: `${nameOf(live.id)} is still running from an earlier deploy. Waiting for it.` });
      emit({ type: 'progress', id: live.id, detail: 'running from an earlier deploy' });
    }
    isAnnounced = true;
    return undefined;
  });
  if (isAnnounced) emit({ type: 'progress', id: live.id, detail: '' });
  if (resting) return resting;
  waitOptions.signal.throwIfAborted();
  throw new TimeoutError(
    `${nameOf(live.id)}, a task of an earlier deploy, is still running after ${waitOptions.timeoutSeconds}s`,
  );
}

/** Waits until a deleted object has gone, and names what holds it back if it doesn't. */
export async function untilGone(
  informers: InformerFactory,
  live: LiveObject,
  waitOptions: WaitOptions,
  emit: Emit,
): Promise<void> {
  emit({ type: 'progress', id: live.id, detail: `being deleted${holdOn(live.object)}` });
  let latest = live.object;
  const isGone = await until(informers, live, waitOptions, (view) => {
    latest = view.object;
    return view.isGone || undefined;
  });
  emit({ type: 'progress', id: live.id, detail: '' });
  if (isGone) return;
  waitOptions.signal.throwIfAborted();
  throw new TimeoutError(`it is still being deleted after ${waitOptions.timeoutSeconds}s${holdOn(latest)}`);
}

function holdOn({ metadata: { finalizers = [] } }: KubeObject): string {
  return finalizers.length > 0 ? `, held by the finalizer ${finalizers.join(' and ')}` : '';
}
