import { healthOf, rulesOf } from '../kinds/index.ts';
import { failed, type Health, type Surroundings } from '../kinds/kind.ts';
import { lacksRights } from '../kube/api-error.ts';
import { kindKey, type GroupKind } from '../resource/identity.ts';
import { isTerminating, type Labels } from '../resource/object.ts';
import type { Observer, Subject } from './observer.ts';
import type { View } from './until.ts';

/** No built-in role of a namespace can read these, so that is nothing to warn about. */
const CLUSTER_KINDS = ['Node', 'StorageClass'];

/** The health of an object at one moment. */
export function healthIn(view: View, subject: Subject, observer: Observer): Health {
  const { id, api, object: initial, previous, settings, wasWritten } = subject;
  const podLabels = observer.podLabelsIn(id.namespace);
  const context = { api, settings, initial, previous, wasWritten, podLabels, ...asFarAsVisible(view, observer) };
  const health = healthOf(view.object, context);
  const isDeleted = view.isGone || isTerminating(view.object);
  // A task may be cleaned up the moment it ends, and has then had its verdict.
  const hasEnded = rulesOf(initial).task !== undefined && (health.state === 'ready' || health.state === 'failed');
  return isDeleted && !hasEnded ? failed('someone deleted it during the deploy') : health;
}

/** An object's own status can show that it is ready. Its neighbours only show sooner, or why, that it isn't. */
export function asFarAsVisible(
  { related }: Surroundings,
  { emit }: Observer,
): Surroundings & { isHidden: (kind: GroupKind) => boolean } {
  const hidden = new Set<string>();
  return {
    isHidden: (kind) => hidden.has(kindKey(kind)),
    related<Related>(kind: GroupKind, labels: Labels) {
      try {
        return related<Related>(kind, labels);
      } catch (error) {
        if (!lacksRights(error)) throw error;
        hidden.add(kindKey(kind));
        const message = `A failing rollout may show only as a timeout: ${error.message}`;
        if (!CLUSTER_KINDS.includes(kind.kind)) emit({ type: 'warning', message });
        return undefined;
      }
    },
  };
}
