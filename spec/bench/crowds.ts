import { strictEqual } from 'node:assert';
import PQueue from 'p-queue';
import { container, object, widgetCrd } from '../support/objects.ts';
import { collectionOf, create, list, type Place } from './place.ts';
import { count } from './table.ts';
import { configMap, type Manifest, withLabels } from './workload.ts';

/** Objects that are unrelated to the release, and should not slow its deploy. */
export type Crowd = { name: string; manifests: Manifest[]; isClusterWide: boolean };

export const CROWD_LABEL = 'bench.test/crowd';

// No scheduler has that name, so neither the sandbox's scheduler nor its kubelet works on these pods.
const unscheduledPod = (name: string) => object('v1', 'Pod', name, container(), { spec: { schedulerName: 'none' } });

const CROWDS = [
  { what: 'CRDs', amount: 200, make: (name: string) => widgetCrd(`${name}.example.test`), isClusterWide: true },
  // ConfigMaps are the release's most common kind, so these are in a collection that davit lists.
  { what: 'ConfigMaps', amount: 5000, make: configMap, isClusterWide: false },
  { what: 'pods', amount: 4000, make: unscheduledPod, isClusterWide: false },
];

export function crowds(shrunk: (amount: number) => number): Crowd[] {
  return CROWDS.map(({ what, amount, make, isClusterWide }) => ({
    name: `${count(shrunk(amount))} unrelated ${what}`,
    manifests: Array.from({ length: shrunk(amount) }, (_, index) =>
      withLabels(make(`unrelated-${index}`), { [CROWD_LABEL]: 'true' }),
    ),
    isClusterWide,
  }));
}

export async function createCrowd(place: Place, { manifests }: Crowd): Promise<void> {
  await new PQueue({ concurrency: 16 }).addAll(manifests.map((manifest) => () => create(place, manifest)));
}

export async function checkCrowd(place: Place, { name, manifests }: Crowd): Promise<void> {
  const live = await list(place, `${collectionOf(place, manifests[0]!)}?labelSelector=${CROWD_LABEL}`);
  strictEqual(live.length, manifests.length, `Only ${live.length} of the ${name} are left.`);
}
