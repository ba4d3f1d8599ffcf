import { TimeoutError } from '../errors.ts';
import type { Emit } from '../events.ts';
import { isUnverifiedTask, rulesOf } from '../kinds/index.ts';
import { nameOf } from '../resource/identity.ts';
import type { KubeObject } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import type { InformerFactory } from './informer-factory.ts';
import { waitUntil, type WaitOptions } from './wait-until.ts';

export interface TaskWaitContext {
  readonly informers: InformerFactory;
  readonly emit: Emit;
  /**
   * Whether to wait for a running task that has `verify: "false"`. Commands that only delete do, but a deploy doesn't.
   */
  readonly awaitsUnverifiedTasks: boolean;
}

interface StoppedTask extends LiveObject {
  readonly hasStarted: boolean;
}

/** Waits until a task is not running, and returns its latest version. Returns at once if the object is not a task. */
export async function waitUntilTaskStops(
  waiter: TaskWaitContext,
  live: LiveObject,
  waitOptions: WaitOptions,
): Promise<StoppedTask> {
  const { informers, emit, awaitsUnverifiedTasks } = waiter;
  const { task } = rulesOf(live.object);
  const isAwaited = awaitsUnverifiedTasks || !isUnverifiedTask(live.object);
  let isAnnounced = false;
  const stopped = await waitUntil(informers, live, waitOptions, (view) => {
    const state = task && !view.isGone ? task.state(view.object, view) : 'succeeded';
    if (state === undefined) return undefined;
    if (state !== 'running' || !isAwaited) return { ...live, object: view.object, hasStarted: state !== 'idle' };
    if (!isAnnounced) {
      emit({ type: 'warning', message: `${nameOf(live.id)} is still running from an earlier deploy. Waiting for it.` });
      emit({ type: 'progress', id: live.id, detail: 'running from an earlier deploy' });
    }
    isAnnounced = true;
    return undefined;
  });
  if (isAnnounced) emit({ type: 'progress', id: live.id, detail: '' });
  if (stopped) return stopped;
  waitOptions.signal.throwIfAborted();
  throw new TimeoutError(
    `${nameOf(live.id)}, a task of an earlier deploy, is still running after ${waitOptions.timeoutSeconds}s`,
  );
}

/** Waits until a deleted object no longer exists. On timeout, throws an error that names its finalizers. */
export async function waitUntilDeleted(
  informers: InformerFactory,
  live: LiveObject,
  waitOptions: WaitOptions,
  emit: Emit,
): Promise<void> {
  emit({ type: 'progress', id: live.id, detail: `being deleted${describeFinalizers(live.object)}` });
  let latest = live.object;
  const isGone = await waitUntil(informers, live, waitOptions, (view) => {
    latest = view.object;
    return view.isGone ? true : undefined;
  });
  emit({ type: 'progress', id: live.id, detail: '' });
  if (isGone) return;
  waitOptions.signal.throwIfAborted();
  throw new TimeoutError(`it is still being deleted after ${waitOptions.timeoutSeconds}s${describeFinalizers(latest)}`);
}

function describeFinalizers({ metadata: { finalizers = [] } }: KubeObject): string {
  return finalizers.length > 0 ? `, held by the finalizer ${finalizers.join(' and ')}` : '';
}
