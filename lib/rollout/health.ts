import { messageOf } from '../errors.ts';
import { healthOf, rulesOf } from '../kinds/index.ts';
import { failed, type Health, type HealthContext, progressing, type ClusterReader } from '../kinds/kind.ts';
import { hasEnded, isReady, type Pod } from '../kinds/pods/containers.ts';
import { MAX_RECOVERY_SECONDS } from '../kinds/pods/crashes.ts';
import { EVENT } from '../kinds/pods/pod-events.ts';
import { badSignsOf } from '../kinds/pods/pod-problems.ts';
import { isDeniedByRbac } from '../kube/api-error.ts';
import { type GroupKind, kindKey } from '../resource/identity.ts';
import { isTerminating, type Labels, type StoredObject, valueAt } from '../resource/object.ts';
import type { Assessment, Observer, WatchedObject } from './observer.ts';
import { keepsPodsRunning, startsContainers } from './settle.ts';
import type { View } from './wait-until.ts';

/**
 * Failing to list these kinds causes no warning. Events only add detail, and no built-in namespace role can read the
 * other two.
 */
const OPTIONAL_KINDS = ['Event', 'Node', 'StorageClass'];

const UNAVAILABLE_FIELDS = ['unavailableReplicas', 'numberUnavailable'];

/** The environment variables that disable fetching logs or events when set to any value. */
export const DISABLING_VARIABLES = {
  logs: 'DISABLE_FETCHING_LOG_INFO',
  events: 'DISABLE_FETCHING_EVENT_INFO',
} as const;

/** Evaluates the health of an object as it is in `view`. */
export function healthIn(view: View, subject: WatchedObject, observer: Observer): Assessment {
  const { id, api, object: initial, previous, found, wanted, settings, wasWritten } = subject;
  const podLabels = observer.podLabelsIn(id.namespace);
  const reader = ignoringForbidden(view, observer);
  const context = { api, settings, initial, previous, found, wanted, wasWritten, podLabels, ...reader };
  const health = healthOf(view.object, context);
  const isDeleted = view.isGone || isTerminating(view.object);
  // A task may be cleaned up as soon as it ends. Its result still counts.
  const isOver = rulesOf(initial).task !== undefined && (health.state === 'ready' || health.state === 'failed');
  if (isDeleted && !isOver) return failed('someone deleted it during the deploy');
  const isUp = health.state === 'ready' && keepsPodsRunning(initial);
  if (!isUp || hasNoRecentWrites(view.object, observer)) return { ...health, isUp };
  return checkPodsForCrashes(health, view, subject, context);
}

/**
 * Checks the pods of a ready workload for crashes. The workload's status counts a pod as available between two crashes,
 * and for a moment after each.
 */
function checkPodsForCrashes(health: Health, view: View, subject: WatchedObject, context: HealthContext): Assessment {
  let isComplete = true;
  const related = <Related>(kind: GroupKind, labels: Labels): (Related & StoredObject)[] | undefined => {
    const objects = context.related<Related>(kind, labels);
    isComplete &&= objects !== undefined || context.isForbidden(kind);
    return objects;
  };
  const all: Pod[] = rulesOf(view.object).pods?.(view.object, { related }) ?? [];
  // Pods that this run has just started have no earlier crashes, so there is no need to wait for their list.
  if (!isComplete && !startsContainers(subject))
    return { ...progressing('its pods have not been listed'), awaitsPods: true };

  const pods = all.filter((pod) => !isTerminating(pod) && !hasEnded(pod));
  // A partial rollout, or a DaemonSet with a node down, is ready despite pods that are known to be unavailable.
  const hasUnavailable = UNAVAILABLE_FIELDS.some((field) => valueAt(view.object, 'status', field));
  const badSigns = (hasUnavailable ? pods.filter(isReady) : pods)
    .flatMap((pod) => badSignsOf(pod, context))
    .filter(({ crashes }) => crashes && !view.isTimeReached(crashes.recoveredAt ?? Infinity));
  const judged = badSigns.length > 0 ? { ...progressing('its pods keep crashing'), badSigns } : health;
  return { ...judged, isUp: true, pods };
}

/**
 * Checks whether nothing has written the workload or its status recently. Every pod start and crash changes the status,
 * so the pods of such a workload need not be listed.
 */
export function hasNoRecentWrites({ metadata }: StoredObject, { settleSeconds = 0 }: Observer): boolean {
  const entries = metadata.managedFields ?? [];
  const since = Date.now() - Math.max(MAX_RECOVERY_SECONDS, settleSeconds) * 1000;
  const isTracked = entries.some(({ subresource }) => subresource === 'status');
  return isTracked && entries.every(({ time = '' }) => Date.parse(time) < since);
}

/**
 * Wraps a reader so that it returns undefined for a kind that the user may not list, instead of throwing. An object's
 * own status can show that it is ready. Related objects only show sooner, or in more detail, that it isn't.
 */
export function ignoringForbidden(
  { related }: ClusterReader,
  { emit }: Observer,
): ClusterReader & { isForbidden: (kind: GroupKind) => boolean } {
  const hidden = new Set(process.env[DISABLING_VARIABLES.events] === undefined ? [] : [kindKey(EVENT)]);
  return {
    isForbidden: (kind) => hidden.has(kindKey(kind)),
    related<Related>(kind: GroupKind, labels: Labels) {
      if (hidden.has(kindKey(kind))) return undefined;
      try {
        return related<Related>(kind, labels);
      } catch (error) {
        if (!isDeniedByRbac(error) && kind !== EVENT) throw error;
        hidden.add(kindKey(kind));
        const message = `A crash may go unnoticed, or show only as a timeout: ${messageOf(error)}`;
        if (!OPTIONAL_KINDS.includes(kind.kind)) emit({ type: 'warning', message });
        return undefined;
      }
    },
  };
}
