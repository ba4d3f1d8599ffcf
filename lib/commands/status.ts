import { ClusterError } from '../errors.ts';
import type { MemberStatus, ReleaseStatus } from '../events.ts';
import { definitionName } from '../kinds/custom-resource-definition.ts';
import { isCustom } from '../kinds/index.ts';
import { ignoring } from '../kube/api-error.ts';
import { surveyOfRecord } from '../observe/list-queries.ts';
import { investigate } from '../observe/lookups.ts';
import { observe } from '../observe/members.ts';
import { readStanding, type Standing } from '../observe/release-state.ts';
import { additionsTo, driftOf } from '../ownership/drift.ts';
import { checkName, connected } from '../pipeline/connect.ts';
import { type Question, questionKey, type Snapshot } from '../plan/cluster-state.ts';
import { isLocked, type Members, type ReleaseRecord, releasesIn } from '../release/record.ts';
import { settingsOf, settingsOfInstances } from '../resource/annotations.ts';
import type { Catalog } from '../resource/discovery.ts';
import { identityKey, kindKey, parseIdentityKey, scopeKey } from '../resource/identity.ts';
import { type ReleaseId, releaseKey, releaseLabels, releaseOf } from '../resource/ownership-marks.ts';
import type { Live } from '../resource/resource.ts';
import { presentHealth } from '../rollout/current-health.ts';
import { Feeds } from '../rollout/informer-factory.ts';
import { podLabelsOf } from '../rollout/pod-labels.ts';
import type { Connection } from '../session.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import type { StatusOptions } from './options.ts';
import { labelsOf, releaseNameFor } from './resolve-options.ts';
import { checkedOptions } from './validate-options.ts';

/** A release's members with their health and drift, its last deploy and its lock. It only reads. */
export async function status(given: StatusOptions): Promise<ReleaseStatus> {
  const options = checkedOptions('status', given);
  const { namespace, selector } = options;
  const labels = selector ? labelsOf(selector) : {};
  // With a selector, it may be the release of a global-deploy.
  const [name = '', ...others] = options.release
    ? [options.release]
    : [false, true].map((isGlobal) => releaseNameFor(labels, isGlobal));
  checkName('The release', name);
  return connected(options, name, async (connection) => {
    const { cluster } = connection;
    const { catalog, record, release } = await findRelease(connection, { namespace, name }, others);
    const snapshot = await observe(cluster, catalog, release, surveyOfRecord(record.scopes, catalog));
    // What a controller says about an unwell object may quote a password.
    connection.keepSecret(snapshot.members.map(({ object }) => object));
    const present = await examine(connection, catalog, release, snapshot, record.members ?? {});
    const members = [
      ...present.map((member) => ({ ...member, detail: connection.redact(member.detail) })),
      ...(await absentFrom(connection, snapshot, catalog, record)),
    ];
    const unchecked = [
      ...snapshot.unreadable.map(({ scope, reason }) => `Can't list ${kindKey(scope)}: ${reason}`),
      ...(record.members ? [] : ['Drift is known again once a deploy that changes something has ended.']),
    ];
    return {
      namespace,
      release: release.name,
      lastDeploy: record.lastDeploy,
      lock: record.lock && { holder: record.lock.holder, isStale: !isLocked(record) },
      members: members.sort((a, b) => (identityKey(a.id) < identityKey(b.id) ? -1 : 1)),
      unchecked,
    };
  });
}

async function findRelease(
  connection: Connection,
  release: ReleaseId,
  otherNames: readonly string[],
): Promise<Standing & { release: ReleaseId }> {
  const standing = await readStanding(connection.cluster, release);
  if (standing.record.stored) return { ...standing, release };
  const existing = await releasesIn(connection.cluster, release.namespace);
  const name = otherNames.find((other) => existing.includes(other));
  if (name) return findRelease(connection, { ...release, name }, []);
  const advice = existing.length > 0 ? `Pass --release with one of: ${existing.join(', ')}.` : 'Check the namespace.';
  throw new ClusterError(`There is no release ${releaseKey(release)}. ${advice}`);
}

async function examine(
  connection: Connection,
  catalog: Catalog,
  release: ReleaseId,
  { members, listings }: Snapshot,
  fingerprints: Members,
): Promise<MemberStatus[]> {
  const { cluster, signal } = connection;
  const definitionOf = ({ api }: Live): Question => ({ about: 'definition', definition: definitionName(api) });
  const definitions = await investigate(cluster, catalog, members.filter(({ id }) => isCustom(id)).map(definitionOf));
  const objects = members.map(({ object }) => object);
  const feeds = new Feeds({ cluster, catalog, shared: releaseLabels(release), listings, expected: objects });
  const observer = { ...connection, feeds, failureGraceSeconds: 0, podLabelsIn: podLabelsOf(objects, []) };
  try {
    return await mapConcurrently(members, async (live) => {
      const { id, object } = live;
      const [crd] = definitions.get(questionKey(definitionOf(live)))?.objects ?? [];
      const settings = {
        ...settingsOfInstances(crd?.object.metadata.annotations),
        ...settingsOf(object.metadata.annotations),
      };
      const fingerprint = fingerprints[identityKey(id)];
      const drift = fingerprint ? driftOf(object, fingerprint) : undefined;
      const additions = fingerprint ? additionsTo(object) : undefined;
      return {
        id,
        ...(await presentHealth(observer, live, settings, signal)),
        ...(drift && { drift }),
        ...(additions && { additions }),
      };
    });
  } finally {
    feeds.stop();
  }
}

/** The recorded members that the lists don't show, other than those that have moved to another release. */
async function absentFrom(
  { cluster }: Connection,
  { members, unreadable }: Snapshot,
  { kinds, staleGroups }: Catalog,
  { members: recorded = {}, scopes }: ReleaseRecord,
): Promise<MemberStatus[]> {
  const present = new Set(members.map(({ id }) => identityKey(id)));
  const absent = Object.keys(recorded)
    .filter((key) => !present.has(key))
    .map(parseIdentityKey);
  const unseen = new Set(
    [...unreadable.map(({ scope }) => scope), ...scopes.filter(({ group }) => staleGroups.has(group))].map(scopeKey),
  );
  // Where the record names none of a kind's members, as for tasks or after a killed run, one row stands for them all.
  const named = new Set(absent.map(scopeKey));
  const unnamed = scopes.filter((scope) => unseen.has(scopeKey(scope)) && !named.has(scopeKey(scope)));
  const rows = await mapConcurrently(
    [...absent, ...unnamed.map((scope) => ({ ...scope, name: '*' }))],
    async (id): Promise<MemberStatus[]> => {
      if (unseen.has(scopeKey(id))) return [{ id, health: 'unknown', detail: 'its kind could not be listed' }];
      const [api] = kinds.get(kindKey(id)) ?? [];
      const object = api && (await cluster.get({ id, api }, { metadataOnly: true }).catch(ignoring(403)));
      const hasMoved = api && object && releaseOf({ id, api, object }) !== undefined;
      return hasMoved ? [] : [{ id, health: 'missing', detail: 'it was deleted, or taken out of the release' }];
    },
  );
  return rows.flat();
}
