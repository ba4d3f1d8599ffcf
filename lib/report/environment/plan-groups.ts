import type { TargetResult } from '../../environment-result.ts';
import type { Preview, PreviewedRemoval, PreviewedStep } from '../../events.ts';
import type { Identity } from '../../resource/identity.ts';
import { groupBy } from '../../util/group-by.ts';
import { toJson } from '../../util/json.ts';

/** The changes that one release has on exactly these clusters. */
export interface PlanGroup {
  readonly title: string;
  readonly plan: Preview;
}

type Entry = { readonly step: PreviewedStep } | { readonly removal: PreviewedRemoval } | { readonly unchecked: string };

/** Groups the plans of all targets, so that a change that is the same on several clusters appears once. */
export function planGroupsOf(targets: readonly TargetResult[]): PlanGroup[] {
  const planned = targets.flatMap(({ target, plan }) => (plan ? [{ target, plan }] : []));
  return [...groupBy(planned, ({ target }) => target.name.slice(target.cluster.length + 1))].flatMap(
    ([release, same]) => {
      const found = same.flatMap(({ target, plan }) =>
        entriesOf(plan).map((entry) => ({ entry, cluster: target.cluster })),
      );
      const byChange = [...groupBy(found, ({ entry }) => toJson(entry)).values()].map((all) => ({
        entry: all[0].entry,
        clusters: [...new Set(all.map(({ cluster }) => cluster))],
      }));
      const groups = [...groupBy(byChange, ({ clusters }) => clusters.join(', '))].toSorted(
        ([, [a]], [, [b]]) => b.clusters.length - a.clusters.length,
      );
      return groups.map(([names, changes]): PlanGroup => {
        const entries = changes.map(({ entry }) => entry);
        const isEverywhere = same.length > 1 && changes[0].clusters.length === same.length;
        return {
          title: `${release} on ${isEverywhere ? `all ${same.length} clusters` : names}`,
          plan: {
            namespace: '',
            steps: entries.flatMap((entry) => ('step' in entry ? [entry.step] : [])),
            removals: entries.flatMap((entry) => ('removal' in entry ? [entry.removal] : [])),
            unchecked: entries.flatMap((entry) => ('unchecked' in entry ? [entry.unchecked] : [])),
            hasChanges: true,
          },
        };
      });
    },
  );
}

/** A release may have another namespace, and other files, on each cluster. Neither makes a change different. */
function entriesOf({ namespace, steps, removals, unchecked }: Preview): Entry[] {
  const relative = (id: Identity): Identity => (id.namespace === namespace ? { ...id, namespace: '' } : id);
  return [
    ...steps
      .filter(({ action }) => action !== 'none')
      .map((step) => ({ step: { ...step, id: relative(step.id), source: '' } })),
    ...removals.map((removal) => ({ removal: { ...removal, id: relative(removal.id) } })),
    ...unchecked.map((text) => ({ unchecked: text })),
  ];
}
