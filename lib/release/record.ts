import { hostname } from 'node:os';
import { ClusterError } from '../errors.ts';
import type { LastDeploy, ReleaseStatus } from '../events.ts';
import { ignoring } from '../kube/api-error.ts';
import type { Client, WriteOptions } from '../kube/client.ts';
import { objectPath } from '../kube/paths.ts';
import type { UnfinishedHooks } from '../resource/hooks.ts';
import { coreApi, type Scope, scopeKey } from '../resource/identity.ts';
import { isFields, type LabelsAndAnnotations, type StoredObject, valueAt } from '../resource/object.ts';
import { FIELD_MANAGER, type ReleaseId } from '../resource/ownership-marks.ts';
import { type FinishedJobs, RECORD_PREFIX, type Reference, referenceTo } from '../resource/resource.ts';
import { parseRevisionIndex, type RevisionIndex } from './revision-index.ts';

/** Every later release of davit must read each format that an earlier one has written. */
const FORMAT = 1;
/** A ConfigMap holds 1 MiB. */
const MAX_MEMBERS_LENGTH = 700_000;
const LOCK_STALE_SECONDS = 20;

export interface LockHolder {
  /** Who runs the deploy, for people to read. */
  readonly holder: string;
  readonly runId: string;
  /** Incremented so that every renewal changes the record, which makes the server update its managedFields time. */
  readonly renewals: number;
}

/** The fingerprint of each member that is meant to stay, by `identityKey`. It is empty if changes to it are ignored. */
export type Members = Readonly<Record<string, string>>;

/** The results of earlier runs. Pruning never depends on them, and a record is valid without them. */
export interface RecordedResults {
  readonly lastDeploy?: LastDeploy;
  /** Removed when a run takes the lock, so that a run that is killed leaves no outdated fingerprints. */
  readonly members?: Members;
  readonly finishedJobs?: FinishedJobs;
  readonly history?: RevisionIndex;
  /** The `.Release.Name` of each chart of the last complete deploy. */
  readonly charts?: readonly string[];
  /** Null clears it, and undefined leaves it as it is. */
  readonly unfinishedHooks?: UnfinishedHooks | null;
  /**
   * For each collection that the release's runs have written to, the lowest resourceVersion at which a list includes
   * those writes, or null if that is unknown. Like `members`, it is removed when a run takes the lock.
   */
  readonly writtenVersions?: Readonly<Record<string, number | null>>;
}

/** Who started the last deploy that took the lock, and when, by the server's clock. */
export interface Arrival {
  readonly by: string;
  readonly at: string;
}

interface RecordContent extends RecordedResults {
  /** Every kind and namespace that may hold a member. */
  readonly scopes: readonly Scope[];
  readonly lock: LockHolder | undefined;
  /** The last run that took the lock. It reveals that a run has happened, even if that changed nothing else. */
  readonly lastRunId?: string;
  readonly lastArrival?: Arrival;
}

interface RecordWrite {
  readonly previous: StoredObject | undefined;
  readonly content: RecordContent;
  /** The labels are added to those that the record has. The annotations replace its own. */
  readonly metadata: LabelsAndAnnotations;
}

/** The ConfigMap that says where a release's members are, and who is deploying it. */
export interface ReleaseRecord extends RecordContent {
  /** Undefined before the release's first deploy. */
  readonly stored: StoredObject | undefined;
  /** The time since davit last wrote the record, measured only by the server's clock. */
  readonly ageSeconds: number;
  /** The server's clock when it was read or written, in milliseconds. */
  readonly readAt: number;
  /** How far the server's clock was ahead of this machine's at that moment, in milliseconds. */
  readonly clockOffset: number;
}

/** A ConfigMap with the name of a record is damaged, is no record, or has a newer format. */
export class UnreadableRecordError extends ClusterError {}

export function isLocked({ lock, ageSeconds }: ReleaseRecord): boolean {
  return lock !== undefined && ageSeconds <= LOCK_STALE_SECONDS;
}

/** Checks whether any deploy of the release has succeeded. */
export function hasSucceeded({ lastDeploy }: ReleaseRecord): boolean {
  return lastDeploy?.status === 'succeeded' || lastDeploy?.lastSuccess !== undefined;
}

/** Returns `user@host` for whoever is running davit, to show to other users. */
export function userAtHost(): string {
  const { GITHUB_ACTOR, GITLAB_USER_LOGIN, SHIPIT_USER, USER, USERNAME } = process.env;
  return `${GITHUB_ACTOR || GITLAB_USER_LOGIN || SHIPIT_USER || USER || USERNAME || 'davit'}@${hostname()}`;
}

export function recordOf({ namespace, name }: ReleaseId): Reference {
  return referenceTo(coreApi('ConfigMap'), namespace, RECORD_PREFIX + name);
}

export async function readRecord(client: Client, release: ReleaseId): Promise<ReleaseRecord> {
  const request = { method: 'GET', path: objectPath(recordOf(release)) } as const;
  const response = await client.transport.send<StoredObject>(request).catch(ignoring(404));
  if (response === undefined)
    return { stored: undefined, scopes: [], lock: undefined, ageSeconds: 0, readAt: Date.now(), clockOffset: 0 };
  const { body: stored, date: readAt } = response;
  const ageSeconds = (readAt - (writtenAt(stored) ?? 0)) / 1000;
  return { ...parseRecord(stored), stored, readAt, ageSeconds, clockOffset: readAt - Date.now() };
}

function writtenAt({ metadata }: StoredObject): number | undefined {
  const time = metadata.managedFields?.find(({ manager }) => manager === FIELD_MANAGER)?.time;
  return time === undefined ? undefined : Date.parse(time);
}

function parseRecord(stored: StoredObject): RecordContent {
  const name = `The ConfigMap ${stored.metadata.namespace}/${stored.metadata.name}`;
  const field = (key: string): unknown => {
    try {
      return JSON.parse(valueAt(stored, 'data', key) as string);
    } catch {
      return undefined;
    }
  };
  const [format, scopes] = [field('format'), field('scopes')];
  if (typeof format === 'number' && format > FORMAT) {
    throw new UnreadableRecordError(
      `${name} has format ${format}, and this davit reads up to ${FORMAT}. Upgrade davit.`,
    );
  }
  if (format !== FORMAT || !Array.isArray(scopes) || !scopes.every(isScope)) {
    throw new UnreadableRecordError(
      `${name} is not a release's record, or is damaged. Delete it, or use another --release.`,
    );
  }
  const objectField = <Content>(key: string): Content | undefined => {
    const value = field(key);
    return isFields(value) ? (value as Content) : undefined;
  };
  return {
    scopes,
    lock: objectField<LockHolder>('lock'),
    lastDeploy: objectField<LastDeploy>('lastDeploy'),
    members: objectField<Members>('members'),
    finishedJobs: objectField<FinishedJobs>('finishedJobs'),
    charts: stringsIn(field('charts')),
    unfinishedHooks: parseUnfinishedHooks(field('unfinishedHooks')),
    writtenVersions: objectField<Record<string, number | null>>('writtenVersions'),
    history: parseRevisionIndex(field('history')),
    lastRunId: field('lastRunId') as string | undefined,
    lastArrival: objectField<Arrival>('lastArrival'),
  };
}

function parseUnfinishedHooks(stored: unknown): UnfinishedHooks | undefined {
  const installs = stringsIn(valueAt(stored, 'installs'));
  return installs && { installs };
}

function stringsIn(list: unknown): string[] | undefined {
  return Array.isArray(list) ? list.map(String) : undefined;
}

function isScope(value: unknown): value is Scope {
  return ['group', 'kind', 'namespace'].every((key) => typeof valueAt(value, key) === 'string');
}

/** Replaces `previous`, or creates the record. Fails with 409 if anyone has written it since it was read. */
export async function writeRecord(
  client: Client,
  release: ReleaseId,
  { previous, content, metadata: { labels, annotations } }: RecordWrite,
  options: WriteOptions = {},
): Promise<ReleaseRecord> {
  const target = recordOf(release);
  const members = JSON.stringify(content.members) as string | undefined;
  const finishedJobs = JSON.stringify(content.finishedJobs) ?? valueAt(previous, 'data', 'finishedJobs');
  const unfinishedHooks = JSON.stringify(content.unfinishedHooks) ?? valueAt(previous, 'data', 'unfinishedHooks');
  const charts = JSON.stringify(content.charts) ?? valueAt(previous, 'data', 'charts');
  const data = {
    format: String(FORMAT),
    scopes: JSON.stringify(content.scopes.toSorted((a, b) => (scopeKey(a) < scopeKey(b) ? -1 : 1))),
    lock: JSON.stringify(content.lock),
    lastRunId: JSON.stringify(content.lastRunId),
    lastArrival: JSON.stringify(content.lastArrival) ?? valueAt(previous, 'data', 'lastArrival'),
    lastDeploy: JSON.stringify(content.lastDeploy) ?? valueAt(previous, 'data', 'lastDeploy'),
    history: JSON.stringify(content.history),
    writtenVersions: JSON.stringify(content.writtenVersions),
    unfinishedHooks: unfinishedHooks === 'null' ? undefined : unfinishedHooks,
    charts: charts === '[]' ? undefined : charts,
    finishedJobs: finishedJobs === '{}' ? undefined : finishedJobs,
    members: members !== undefined && members.length <= MAX_MEMBERS_LENGTH ? members : undefined,
  };
  const metadata = {
    ...previous?.metadata,
    name: target.id.name,
    annotations,
    labels: { ...previous?.metadata.labels, ...labels },
  };
  const body = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data };
  const stored = await (previous ? client.replace(target, body, options) : client.create(target, body, options));
  const readAt = writtenAt(stored) ?? Date.now();
  return { ...content, stored, ageSeconds: 0, readAt, clockOffset: readAt - Date.now() };
}

/** Deletes the record. Fails with 409 if it has changed since `object` was read. */
export async function deleteRecord(client: Client, release: ReleaseId, object: StoredObject): Promise<void> {
  await client.delete({ ...recordOf(release), object }, 'Background');
}

/** Returns the releases that have a record in this namespace, or with an empty one in the whole cluster. */
export async function releasesIn(client: Client, namespace: string): Promise<ReleaseId[]> {
  const { items } = await client.list({ api: coreApi('ConfigMap'), namespace, metadataOnly: true });
  return items
    .filter(({ metadata }) => metadata.name.startsWith(RECORD_PREFIX))
    .map(({ metadata }) => ({ namespace: metadata.namespace ?? '', name: metadata.name.slice(RECORD_PREFIX.length) }));
}

/** Says who holds the lock, if anyone does. */
export function lockStatusOf(record: ReleaseRecord): ReleaseStatus['lock'] {
  return record.lock && { holder: record.lock.holder, isStale: !isLocked(record) };
}
