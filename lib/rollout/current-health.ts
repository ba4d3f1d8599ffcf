import type { MemberStatus } from '../events.ts';
import { hasHealth } from '../kinds/index.ts';
import { isTerminating } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import type { Settings } from '../resource/annotations.ts';
import { healthIn } from './health.ts';
import type { Observer } from './observer.ts';
import { readWithRelated } from './wait-until.ts';
import { summarizeHealth } from './verdict.ts';

const STATES = {
  ready: 'ready',
  unverified: 'unverified',
  silent: 'unverified',
  progressing: 'progressing',
  failed: 'failing',
  'timed-out': 'failing',
} as const;

/** Returns an object's current health, without waiting for it to change. */
export async function currentHealth(
  observer: Observer,
  live: LiveObject,
  settings: Settings,
  signal: AbortSignal,
): Promise<Pick<MemberStatus, 'health' | 'detail'>> {
  if (isTerminating(live.object)) return { health: 'failing', detail: 'it is being deleted' };
  if (!hasHealth(live.id, settings)) return { health: 'ready', detail: '' };
  // A kind with no health rule may have been listed as metadata only, but rollout conditions need its status.
  const object = hasHealth(live.id) ? live.object : ((await observer.client.get(live)) ?? live.object);
  const subject = { ...live, object, settings, timeoutSeconds: 0, wasWritten: false };
  const health = await readWithRelated(observer.informers, subject, signal, (view) =>
    healthIn(view, subject, observer),
  );
  return {
    health: health?.badSigns?.length ? 'failing' : STATES[health?.state ?? 'unverified'],
    detail: summarizeHealth(health),
  };
}
