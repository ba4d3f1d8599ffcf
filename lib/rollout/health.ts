import { messageOf } from '../errors.ts';
import { healthOf, rulesOf } from '../kinds/index.ts';
import { failed, type Health, type HealthContext, progressing, type Surroundings } from '../kinds/kind.ts';
import { hasEnded, isReady, type Pod } from '../kinds/pods/containers.ts';
import { MAX_PROBATION_SECONDS } from '../kinds/pods/crashes.ts';
import { EVENT } from '../kinds/pods/pod-events.ts';
import { badSignsOf } from '../kinds/pods/pod-problems.ts';
import { lacksRights } from '../kube/api-error.ts';
import { type GroupKind, kindKey } from '../resource/identity.ts';
import { isTerminating, type Labels, type StoredObject, valueAt } from '../resource/object.ts';
import type { Assessment, Observer, Subject } from './observer.ts';
import { keepsPodsRunning, startsContainers } from './settle.ts';
import type { View } from './wait-until.ts';

/** Events only explain, and no built-in role of a namespace can read the others, so that is nothing to warn about. */
const OPTIONAL_KINDS = ['Event', 'Node', 'StorageClass'];

const UNAVAILABLE_COUNTS = ['unavailableReplicas', 'numberUnavailable'];

/** The environment variables that leave out logs or events, when they are set to anything. */
export const SWITCHES = { logs: 'DISABLE_FETCHING_LOG_INFO', events: 'DISABLE_FETCHING_EVENT_INFO' } as const;

/** The health of an object at one moment. */
export function healthIn(view: View, subject: Subject, observer: Observer): Assessment {
  const { id, api, object: initial, previous, found, wanted, settings, wasWritten } = subject;
  const podLabels = observer.podLabelsIn(id.namespace);
  const surroundings = asFarAsVisible(view, observer);
  const context = { api, settings, initial, previous, found, wanted, wasWritten, podLabels, ...surroundings };
  const health = healthOf(view.object, context);
  const isDeleted = view.isGone || isTerminating(view.object);
  // A task may be cleaned up the moment it ends, and has then had its verdict.
  const isOver = rulesOf(initial).task !== undefined && (health.state === 'ready' || health.state === 'failed');
  if (isDeleted && !isOver) return failed('someone deleted it during the deploy');
  const isUp = health.state === 'ready' && keepsPodsRunning(initial);
  if (!isUp || hasBeenQuiet(view.object, observer)) return { ...health, isUp };
  return checkedAgainstPods(health, view, subject, context);
}

/** A workload's status counts a pod as available between two crashes, and for a moment after each. */
function checkedAgainstPods(health: Health, view: View, subject: Subject, context: HealthContext): Assessment {
  let isComplete = true;
  const related = <Related>(kind: GroupKind, labels: Labels): (Related & StoredObject)[] | undefined => {
    const answer = context.related<Related>(kind, labels);
    isComplete &&= answer !== undefined || context.isHidden(kind);
    return answer;
  };
  const all: Pod[] = rulesOf(view.object).pods?.(view.object, { related }) ?? [];
  // Pods that this run has just started have no past to wait for.
  if (!isComplete && !startsContainers(subject))
    return { ...progressing('its pods have not been listed'), awaitsPods: true };

  const pods = all.filter((pod) => !isTerminating(pod) && !hasEnded(pod));
  // A partial rollout, or a DaemonSet with a node down, is ready in spite of pods that are known to be unavailable.
  const hasUnavailable = UNAVAILABLE_COUNTS.some((count) => valueAt(view.object, 'status', count));
  const badSigns = (hasUnavailable ? pods.filter(isReady) : pods)
    .flatMap((pod) => badSignsOf(pod, context))
    .filter(({ crashes }) => crashes && !view.hasCome(crashes.provenAt ?? Infinity));
  const judged = badSigns.length > 0 ? { ...progressing('its pods keep crashing'), badSigns } : health;
  return { ...judged, isUp: true, pods };
}

/** Each start and crash of a pod changes its workload's status, so there is no need to list the pods of a quiet one. */
export function hasBeenQuiet({ metadata }: StoredObject, { settleSeconds = 0 }: Observer): boolean {
  const entries = metadata.managedFields ?? [];
  const since = Date.now() - Math.max(MAX_PROBATION_SECONDS, settleSeconds) * 1000;
  const isTracked = entries.some(({ subresource }) => subresource === 'status');
  return isTracked && entries.every(({ time = '' }) => Date.parse(time) < since);
}

/** An object's own status can show that it is ready. Its neighbours only show sooner, or why, that it isn't. */
export function asFarAsVisible(
  { related }: Surroundings,
  { emit }: Observer,
): Surroundings & { isHidden: (kind: GroupKind) => boolean } {
  const hidden = new Set(process.env[SWITCHES.events] === undefined ? [] : [kindKey(EVENT)]);
  return {
    isHidden: (kind) => hidden.has(kindKey(kind)),
    related<Related>(kind: GroupKind, labels: Labels) {
      if (hidden.has(kindKey(kind))) return undefined;
      try {
        return related<Related>(kind, labels);
      } catch (error) {
        if (!lacksRights(error) && kind !== EVENT) throw error;
        hidden.add(kindKey(kind));
        const message = `A crash may go unnoticed, or show only as a timeout: ${messageOf(error)}`;
        if (!OPTIONAL_KINDS.includes(kind.kind)) emit({ type: 'warning', message });
        return undefined;
      }
    },
  };
}
