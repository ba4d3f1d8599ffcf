import { podTemplateOf, rulesOf } from '../kinds/index.ts';
import type { PodLabels } from '../kinds/kind.ts';
import { groupBy } from '../util/group-by.ts';
import { isFields, matchesLabels, valueAt, type KubeObject, type Labels } from '../resource/object.ts';

/** Returns a function that gives, for a namespace, the pod labels that this run deploys and those that it removes. */
export function podLabelsOf(
  deployed: readonly KubeObject[],
  replaced: readonly KubeObject[],
): (namespace: string) => PodLabels {
  const replacedIn = groupBy(replaced, ({ metadata }) => metadata.namespace);
  const labels = new Map<string | undefined, PodLabels>();
  for (const [namespace, objects] of groupBy(deployed, ({ metadata }) => metadata.namespace)) {
    const incoming = labelsOfPods(objects);
    const isStillUsed = (old: Labels): boolean => incoming.some((successor) => matchesLabels(successor, old));
    labels.set(namespace, {
      incoming,
      outgoing: labelsOfPods(replacedIn.get(namespace) ?? []).filter((old) => !isStillUsed(old)),
    });
  }
  return (namespace) => labels.get(namespace) ?? { incoming: [], outgoing: [] };
}

function labelsOfPods(objects: readonly KubeObject[]): Labels[] {
  // CronJobs and PodTemplates have pod templates too, but their verdicts say nothing about any pods.
  const workloads = objects.filter((object) => rulesOf(object).health && !rulesOf(object).task);
  return workloads.map((object) => valueAt(podTemplateOf(object), 'metadata', 'labels')).filter(isFields) as Labels[];
}
