import type { V1DaemonSet, V1Node } from '@kubernetes/client-node';
import { isTerminating, valueAt, type StoredObject } from '../resource/object.ts';
import { hasEnded, isReady, type Pod } from './pods/containers.ts';
import { failed, ready, unverified, type Health, type HealthContext, type ClusterReader } from './kind.ts';
import { trueCondition } from './status/status.ts';
import { rolloutInProgress } from './pods/pod-problems.ts';
import { defineWorkload, podsOf } from './workload.ts';

type DaemonSet = V1DaemonSet & StoredObject;

export const daemonSet = defineWorkload<V1DaemonSet>({ pods }, rollout);

function rollout(object: DaemonSet, context: HealthContext): Health {
  const { desiredNumberScheduled: desired = 0, currentNumberScheduled: scheduled = 0 } = object.status ?? {};
  const { updatedNumberScheduled: updated = 0, numberAvailable: available = 0 } = object.status ?? {};
  const progress = `${updated} of ${desired} pods updated, ${available} available`;
  if (desired === 0) return withoutNodes(context);
  if (updated === desired && available === desired) return ready(progress);
  if (object.spec?.updateStrategy?.type === 'OnDelete' && updated < scheduled) {
    return unverified('its pods are updated only when they are deleted');
  }

  const nodesOut = nodesOutOfService(object, context);
  const judged = (pods(object, context) ?? []).filter((pod) => !nodesOut.has(nodeOf(pod)));
  const up = judged.filter((pod) => isReady(pod) && !isTerminating(pod) && !hasEnded(pod)).length;
  // A tainted node keeps its pod, but no longer counts towards desiredNumberScheduled.
  const skippedNodes = nodesOut.size - (object.status?.numberMisscheduled ?? 0);
  const isUpElsewhere = skippedNodes > 0 && up > 0 && Math.min(up, available) >= desired - skippedNodes;
  if (!isUpElsewhere) return rolloutInProgress(judged, progress, context);
  return ready(`${progress}; the rest are on nodes that are not ready or are cordoned`);
}

/**
 * Returns the health of a DaemonSet that matches no node. Its status looks fully rolled out, but the cause may be a
 * mistyped nodeSelector.
 */
function withoutNodes({ found, previous = found }: HealthContext): Health {
  const before = Number(valueAt(previous, 'status', 'desiredNumberScheduled'));
  if (!(before > 0)) return unverified('it matches no node, so no pod runs its template');
  const advice = 'Check its nodeSelector, affinity and tolerations. If that is intended, deploy again';
  return failed(`it had pods on ${before} ${before === 1 ? 'node' : 'nodes'}, and now matches none. ${advice}`);
}

function pods(object: DaemonSet, reader: ClusterReader): Pod[] | undefined {
  const generation = object.metadata.annotations?.['deprecated.daemonset.template.generation'];
  return podsOf(object, reader)?.filter(({ metadata }) => metadata.labels?.['pod-template-generation'] === generation);
}

/** Returns the names of the nodes that have one of the DaemonSet's pods, and are not ready or are cordoned. */
function nodesOutOfService(object: DaemonSet, context: ClusterReader): Set<string | undefined> {
  const nodes = context.related<V1Node>({ group: '', kind: 'Node' }, {}) ?? [];
  const assigned = new Set(podsOf(object, context)?.map(nodeOf));
  const out = nodes.filter(
    (node) => assigned.has(node.metadata.name) && (!trueCondition(node, 'Ready') || node.spec?.unschedulable),
  );
  return new Set(out.map(({ metadata }) => metadata.name));
}

/** Returns the name of a pod's node. Until the pod is scheduled, that name is only in its node affinity. */
function nodeOf({ spec }: Pod): string | undefined {
  const [term] = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  return spec?.nodeName ?? term?.matchFields?.[0]?.values?.[0];
}
