import type { Discovery, Listing } from '../resource/discovery.ts';
import type { UnfinishedHooks } from '../resource/hooks.ts';
import { type ApiResource, kindKey, type Scope } from '../resource/identity.ts';
import type { Labels, StoredObject } from '../resource/object.ts';
import type { FinishedJobs, LiveObject } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';

/** A kind that could not be listed, in a lookup whose result is still useful without it. */
export interface UnlistedKind {
  readonly reason: string;
  readonly isForbidden: boolean;
  /** The kind holds data, or owns an object that does. */
  readonly isNeeded: boolean;
}

/** The objects that a lookup found. If there are `failures`, `objects` is incomplete. */
export interface LookupResult {
  readonly objects: readonly LiveObject[];
  readonly failures: readonly string[];
  readonly unlistedKinds?: readonly UnlistedKind[];
}

/**
 * A read that the planner needs: the objects around a leaving one for the guards, a Retirement's targets and
 * successors, or a CRD for its health settings.
 */
export type Lookup =
  | { readonly about: 'workloads' | 'contents' | 'tokens'; readonly namespace: string }
  | { readonly about: 'neighbours'; readonly namespace: string; readonly kinds: 'all' | 'data' }
  | { readonly about: 'users'; readonly kinds: readonly string[] }
  | { readonly about: 'instances' | 'crd'; readonly crdName: string }
  | { readonly about: 'objects'; readonly api: ApiResource; readonly namespace: string; readonly selector: Labels };

/** Lookup results by `lookupKey`. */
export type LookupResults = ReadonlyMap<string, LookupResult>;

export function lookupKey(lookup: Lookup): string {
  if ('crdName' in lookup) return `${lookup.about}/${lookup.crdName}`;
  if (lookup.about === 'neighbours') return `${lookup.about}/${lookup.namespace}/${lookup.kinds}`;
  if (lookup.about === 'users') return `${lookup.about}/${lookup.kinds.join()}`;
  const filter = lookup.about === 'objects' ? `/${kindKey(lookup.api)}/${formatSelector(lookup.selector)}` : '';
  return `${lookup.about}/${lookup.namespace}${filter}`;
}

/** The live objects that concern a release. */
export interface Snapshot {
  readonly members: readonly LiveObject[];
  /** Objects that are not members, but have the same identity as an object in the input. */
  readonly unownedObjects: readonly LiveObject[];
  readonly autoscalers: readonly LiveObject[];
  readonly listings: readonly Listing[];
  /** Scopes that could not be listed, and so may hide members. */
  readonly unreadable: readonly { readonly scope: Scope; readonly reason: string }[];
}

/** The kinds that a `workloads` lookup lists: those that run pods or configure them. */
export const WORKLOAD_KINDS: readonly string[] = [
  'Pod',
  'ServiceAccount',
  'ReplicationController',
  'ReplicaSet.apps',
  'Deployment.apps',
  'StatefulSet.apps',
  'DaemonSet.apps',
  'Job.batch',
  'CronJob.batch',
];

/** Everything that the planner knows about the cluster. */
export interface ClusterState {
  readonly discovery: Discovery;
  readonly recordedScopes: readonly Scope[];
  readonly hasRecord: boolean;
  readonly revisionCount: number;
  readonly finishedJobs: FinishedJobs;
  readonly unfinishedHooks: UnfinishedHooks | undefined;
  readonly namespace: StoredObject | 'missing' | 'unreadable';
  readonly snapshot: Snapshot;
  readonly lookupResults: LookupResults;
  /** What the user should know about the cluster, such as that the release's record is missing. */
  readonly warnings: readonly string[];
}
