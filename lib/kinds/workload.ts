import { isDeepStrictEqual } from 'node:util';
import { FIELD_MANAGER } from '../resource/marks.ts';
import { isFields, valueAt, type KubeObject, type Labels, type StoredObject } from '../resource/object.ts';
import { POD, type Pod } from './containers.ts';
import { defineKind, failed, type Health, type HealthContext, type Kind, type Surroundings } from './kind.ts';
import { isObserved, NOT_OBSERVED } from './status.ts';

const TEMPLATE_PATH = ['spec', 'template'];

export function selectorOf(workload: KubeObject): Labels {
  const path = workload.kind === 'ReplicationController' ? ['selector'] : ['selector', 'matchLabels'];
  return (valueAt(workload, 'spec', ...path) ?? {}) as Labels;
}

export function isOwnedBy({ metadata }: StoredObject, owner: StoredObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;
}

export function podsOf(owner: StoredObject, { related }: Surroundings, labels = selectorOf(owner)): Pod[] | undefined {
  return related<Pod>(POD, labels)?.filter((pod) => isOwnedBy(pod, owner));
}

/** A kind that keeps pods of `spec.template` running. `rollout` only sees a status that describes this run's spec. */
export function defineWorkload<Shape>(
  rules: Partial<Kind<Shape>>,
  rollout: (workload: Shape & StoredObject, context: HealthContext) => Health,
): Kind<Shape> {
  return defineKind<Shape>({
    podTemplatePath: TEMPLATE_PATH,
    podSelector: selectorOf,
    pods: (workload, surroundings) => podsOf(workload, surroundings),
    health(workload, context) {
      if (isOverwritten(workload, context.initial))
        return failed('someone else changed its pod template during the rollout');
      return isObserved(workload) ? rollout(workload, context) : NOT_OBSERVED;
    },
    ...rules,
  });
}

/** After someone's `rollout undo` the workload becomes ready, but not with what this run deployed. */
function isOverwritten(workload: StoredObject, initial: StoredObject): boolean {
  if (contains(valueAt(workload, ...TEMPLATE_PATH), valueAt(initial, ...TEMPLATE_PATH), 'annotations')) return false;
  // Whoever changes a field takes it from davit. A reloader that updates its own variable takes none.
  const [now, before] = [workload, initial].map(claimsOnTemplate);
  return before?.length === 0 || !isDeepStrictEqual(now, before);
}

function claimsOnTemplate({ metadata }: StoredObject): unknown[] {
  const entries = metadata.managedFields?.filter(({ manager }) => manager === FIELD_MANAGER) ?? [];
  return entries.flatMap(({ time, fieldsV1 }) => {
    const fields = fieldsV1?.['f:spec']?.['f:template'];
    return fields ? [{ time, fields }] : [];
  });
}

/** Additions and the `ignored` key don't count: that is how tools restart pods when their configuration changes. */
function contains(whole: unknown, part: unknown, ignored: string): boolean {
  if (Array.isArray(part)) {
    return Array.isArray(whole) && part.every((item) => whole.some((other) => contains(other, item, ignored)));
  }
  if (!isFields(part)) return whole === part;
  return Object.keys(part).every((key) => key === ignored || contains(valueAt(whole, key), part[key], ignored));
}
