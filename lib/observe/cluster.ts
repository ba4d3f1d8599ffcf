import { isAutoscaler } from '../kinds/horizontal-pod-autoscaler.ts';
import { type ClusterState, lookupKey } from '../plan/cluster-state.ts';
import { crdLookups, crdWarnings } from '../plan/desired/crd-settings.ts';
import { isLeftOut } from '../plan/desired/filter.ts';
import { candidatesFor } from '../plan/prune/candidates.ts';
import { lookupsFor } from '../plan/prune/evaluate.ts';
import { kraneLeftoverWarnings, takesOverFromKrane } from '../plan/prune/krane-leftovers.ts';
import type { DesiredState, Policy, Step } from '../plan/types.ts';
import type { LiveObject } from '../resource/resource.ts';
import type { Session } from '../session.ts';
import { queriesForRelease, queriesForUnowned } from './list-queries.ts';
import { runLookups } from './lookups.ts';
import { recoverRecordedScopes } from './lost-record.ts';
import { findUnownedObjects, listMembers } from './members.ts';
import type { Prefetcher } from './prefetch.ts';
import type { ReleaseState } from './release-state.ts';

// These functions build up the `ClusterState` that a plan is made from. None of them writes.

/** Everything that is needed to read a release from its cluster. */
export interface ReleaseReader extends Session {
  readonly policy: Policy;
  readonly prefetcher: Prefetcher;
}

/** Lists the release's members, its Retirements' targets, and the CRDs of its custom resources. */
export async function observeRelease(
  reader: ReleaseReader,
  desired: DesiredState,
  { discovery, record, namespace }: ReleaseState,
): Promise<ClusterState> {
  const { client, policy, prefetcher } = reader;
  const queries = queriesForRelease(desired.resources, record.scopes, discovery, policy);
  const crds = crdLookups(desired, policy);
  const [snapshot, lookupResults] = await Promise.all([
    listMembers(client, discovery, policy.release, queries, (query) => prefetcher.list(query)),
    runLookups(client, discovery, [...crds, ...desired.retirements.flatMap(({ targetLists }) => targetLists)]),
  ]);
  rememberSecrets(reader, [...snapshot.members, ...[...lookupResults.values()].flatMap(({ objects }) => objects)]);
  const cluster = {
    discovery,
    namespace,
    snapshot,
    lookupResults,
    hasRecord: record.stored !== undefined,
    recordedScopes: record.scopes,
    revisionCount: record.history?.revisions.length ?? 0,
    finishedJobs: record.finishedJobs ?? {},
    unfinishedHooks: record.unfinishedHooks ?? undefined,
    warnings: crdWarnings(crds, lookupResults),
  };
  // Run the guards' lookups now: whether an autoscaler is pruned decides whether its workload's replicas are written.
  const hasLeavingAutoscaler =
    snapshot.autoscalers.length > 0 && candidatesFor(desired, cluster, policy).some(isAutoscaler);
  return hasLeavingAutoscaler ? withGuardLookups(reader, desired, cluster) : cluster;
}

/** Adds what only the prune needs: the members that a lost record would have listed, and the guards' lookups. */
export async function withPruneLookups(
  reader: ReleaseReader,
  desired: DesiredState,
  cluster: ClusterState,
): Promise<ClusterState> {
  const { client, policy } = reader;
  const { scopes, warnings } = await recoverRecordedScopes(client, desired, cluster, policy);
  const warned = { ...cluster, warnings: [...warnings, ...cluster.warnings] };
  if (scopes.length === 0) return withGuardLookups(reader, desired, warned);

  const queries = queriesForRelease(desired.resources, scopes, cluster.discovery, policy);
  const snapshot = await listMembers(client, cluster.discovery, policy.release, queries);
  rememberSecrets(reader, snapshot.members);
  return withGuardLookups(reader, desired, { ...warned, snapshot, recordedScopes: scopes, hasRecord: true });
}

/** Adds the non-members that have the same name as an object in the input. It skips those in `newKeys`. */
export async function withUnownedObjects(
  reader: ReleaseReader,
  desired: DesiredState,
  cluster: ClusterState,
  newKeys: readonly string[],
): Promise<ClusterState> {
  const queries = queriesForUnowned(desired.resources, newKeys, cluster);
  const snapshot = await findUnownedObjects(reader.client, cluster.snapshot, queries);
  rememberSecrets(reader, snapshot.unownedObjects);
  return { ...cluster, snapshot };
}

/** On the first deploy after krane, adds a warning about the objects that krane would have pruned. */
export async function withKraneLeftovers(
  { client, policy }: ReleaseReader,
  steps: readonly Step[],
  cluster: ClusterState,
): Promise<ClusterState> {
  if (cluster.hasRecord || !takesOverFromKrane(steps)) return cluster;
  const results = await runLookups(client, cluster.discovery, [
    { about: 'contents', namespace: policy.release.namespace },
  ]);
  const warnings = [...results.values()].flatMap(({ objects }) => kraneLeftoverWarnings(objects, steps));
  return { ...cluster, warnings: [...cluster.warnings, ...warnings] };
}

async function withGuardLookups(
  { client, policy }: ReleaseReader,
  desired: DesiredState,
  cluster: ClusterState,
): Promise<ClusterState> {
  const candidates = policy.prune ? candidatesFor(desired, cluster, policy) : [];
  const needed = candidates.filter((candidate) => !isLeftOut(candidate, policy)).flatMap(lookupsFor);
  const missing = needed.filter((lookup) => !cluster.lookupResults.has(lookupKey(lookup)));
  const results = await runLookups(client, cluster.discovery, missing);
  return { ...cluster, lookupResults: new Map([...results, ...cluster.lookupResults]) };
}

/** Registers live Secrets for redaction. Logs and events can still quote values that this run overwrites or deletes. */
function rememberSecrets({ addSecrets }: Session, objects: readonly LiveObject[]): void {
  addSecrets(objects.map(({ object }) => object));
}
