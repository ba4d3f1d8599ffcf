import type { MemberStatus, ReleaseStatus } from '../events.ts';
import { crdNameOf } from '../kinds/custom-resource-definition.ts';
import { isCustom } from '../kinds/index.ts';
import { ignoring } from '../kube/api-error.ts';
import { queriesForRecord } from '../observe/list-queries.ts';
import { runLookups } from '../observe/lookups.ts';
import { listMembers } from '../observe/members.ts';
import { describeHandAdditions, driftOf } from '../ownership/drift.ts';
import { type Lookup, lookupKey, type Snapshot } from '../plan/cluster-state.ts';
import { lockStatusOf, type Members, type ReleaseRecord } from '../release/record.ts';
import { settingsOf, settingsOfInstances } from '../resource/annotations.ts';
import type { Discovery } from '../resource/discovery.ts';
import { identityKey, kindKey, parseIdentityKey, scopeKey } from '../resource/identity.ts';
import { type ReleaseId, releaseLabels, releaseOf } from '../resource/ownership-marks.ts';
import type { LiveObject } from '../resource/resource.ts';
import { currentHealth } from '../rollout/current-health.ts';
import { InformerFactory } from '../rollout/informer-factory.ts';
import { podLabelsOf } from '../rollout/pod-labels.ts';
import type { Session } from '../session.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { type FoundRelease, noSuchRelease, withExistingRelease } from './find-release.ts';
import type { StatusOptions } from './options.ts';
import { parseOptions } from './resolve-options.ts';

/** Returns a release's members with their health and drift, its last deploy and its lock. It only reads. */
export async function status(given: StatusOptions): Promise<ReleaseStatus> {
  return withExistingRelease(parseOptions('status', given), statusOf);
}

export async function statusOf(session: Session, { discovery, record, release }: FoundRelease): Promise<ReleaseStatus> {
  const { client } = session;
  if (!record.stored) throw await noSuchRelease(client, release);
  const snapshot = await listMembers(client, discovery, release, queriesForRecord(record.scopes, discovery));
  // A controller's message about an unhealthy object may quote a password.
  session.addSecrets(snapshot.members.map(({ object }) => object));
  const present = await presentMembers(session, discovery, release, snapshot, record.members ?? {});
  const members = [...present, ...(await absentMembers(session, snapshot, discovery, record))];
  const unchecked = [
    ...snapshot.unreadable.map(({ scope, reason }) => `Can't list ${kindKey(scope)}: ${reason}`),
    ...(record.members ? [] : ['Drift is known again once a deploy that changes something has ended.']),
  ];
  return {
    namespace: release.namespace,
    release: release.name,
    lastDeploy: record.lastDeploy,
    lock: lockStatusOf(record),
    members: members.sort((a, b) => (identityKey(a.id) < identityKey(b.id) ? -1 : 1)),
    unchecked,
  };
}

async function presentMembers(
  session: Session,
  discovery: Discovery,
  release: ReleaseId,
  { members, listings }: Snapshot,
  fingerprints: Members,
): Promise<MemberStatus[]> {
  const { client, signal } = session;
  const crdLookupFor = ({ api }: LiveObject): Lookup => ({ about: 'crd', crdName: crdNameOf(api) });
  const crds = await runLookups(client, discovery, members.filter(({ id }) => isCustom(id)).map(crdLookupFor));
  const objects = members.map(({ object }) => object);
  const informers = new InformerFactory({
    client,
    discovery,
    shared: releaseLabels(release),
    listings,
    expected: objects,
  });
  const observer = { ...session, informers, failureGraceSeconds: 0, podLabelsIn: podLabelsOf(objects, []) };
  try {
    return await mapConcurrently(members, async (live) => {
      const { id, object } = live;
      const [crd] = crds.get(lookupKey(crdLookupFor(live)))?.objects ?? [];
      const settings = {
        ...settingsOfInstances(crd?.object.metadata.annotations),
        ...settingsOf(object.metadata.annotations),
      };
      const fingerprint = fingerprints[identityKey(id)];
      const drift = fingerprint ? driftOf(object, fingerprint) : undefined;
      const additions = fingerprint ? describeHandAdditions(object) : undefined;
      return {
        id,
        ...(await currentHealth(observer, live, settings, signal)),
        ...(drift && { drift }),
        ...(additions && { additions }),
      };
    });
  } finally {
    informers.stop();
  }
}

/** Returns a row for each recorded member that the lists don't have, unless it has moved to another release. */
async function absentMembers(
  { client }: Session,
  { members, unreadable }: Snapshot,
  { kinds, staleGroups }: Discovery,
  { members: recorded = {}, scopes }: ReleaseRecord,
): Promise<MemberStatus[]> {
  const present = new Set(members.map(({ id }) => identityKey(id)));
  const absent = Object.keys(recorded)
    .filter((key) => !present.has(key))
    .map(parseIdentityKey);
  const unlistable = new Set(
    [...unreadable.map(({ scope }) => scope), ...scopes.filter(({ group }) => staleGroups.has(group))].map(scopeKey),
  );
  // If the record names no member of an unlistable kind, as for tasks or after a killed run, one row stands for them
  // all.
  const named = new Set(absent.map(scopeKey));
  const unnamed = scopes.filter((scope) => unlistable.has(scopeKey(scope)) && !named.has(scopeKey(scope)));
  const rows = await mapConcurrently(
    [...absent, ...unnamed.map((scope) => ({ ...scope, name: '*' }))],
    async (id): Promise<MemberStatus[]> => {
      if (unlistable.has(scopeKey(id))) return [{ id, health: 'unknown', detail: 'its kind could not be listed' }];
      const [api] = kinds.get(kindKey(id)) ?? [];
      const object = api && (await client.get({ id, api }, { metadataOnly: true }).catch(ignoring(403)));
      const hasMoved = api && object && releaseOf({ id, api, object }) !== undefined;
      return hasMoved ? [] : [{ id, health: 'missing', detail: 'it was deleted, or taken out of the release' }];
    },
  );
  return rows.flat();
}
