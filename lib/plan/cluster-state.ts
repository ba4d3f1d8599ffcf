import type { Discovery, Listing } from '../resource/discovery.ts';
import { type ApiResource, kindKey, type Scope } from '../resource/identity.ts';
import type { Labels, StoredObject } from '../resource/object.ts';
import type { FinishedJobs, LiveObject } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';

/** A kind that could not be listed, in an answer that is of use without it. */
export interface Gap {
  readonly reason: string;
  readonly isForbidden: boolean;
  /** The kind holds data, or owns an object that does. */
  readonly isNeeded: boolean;
}

/** The answer to a question. If any list behind it failed, `objects` is not all there is. */
export interface LookupResult {
  readonly objects: readonly LiveObject[];
  readonly failures: readonly string[];
  readonly gaps?: readonly Gap[];
}

/**
 * What the guards ask about the objects around a leaving one, Retirements about targets and successors, and
 * verdicts about a CRD.
 */
export type Lookup =
  | { readonly about: 'workloads' | 'contents' | 'tokens'; readonly namespace: string }
  | { readonly about: 'neighbours'; readonly namespace: string; readonly kinds: 'all' | 'data' }
  | { readonly about: 'users'; readonly kinds: readonly string[] }
  | { readonly about: 'instances' | 'crd'; readonly crdName: string }
  | { readonly about: 'objects'; readonly api: ApiResource; readonly namespace: string; readonly selector: Labels };

/** Findings by `lookupKey`. */
export type LookupResults = ReadonlyMap<string, LookupResult>;

export function lookupKey(lookup: Lookup): string {
  if ('crdName' in lookup) return `${lookup.about}/${lookup.crdName}`;
  if (lookup.about === 'neighbours') return `${lookup.about}/${lookup.namespace}/${lookup.kinds}`;
  if (lookup.about === 'users') return `${lookup.about}/${lookup.kinds.join()}`;
  const filter = lookup.about === 'objects' ? `/${kindKey(lookup.api)}/${formatSelector(lookup.selector)}` : '';
  return `${lookup.about}/${lookup.namespace}${filter}`;
}

/** What the cluster holds of a release. */
export interface Snapshot {
  readonly members: readonly LiveObject[];
  /** Objects outside the release that bear the identity of a resource. */
  readonly unownedObjects: readonly LiveObject[];
  readonly autoscalers: readonly LiveObject[];
  readonly listings: readonly Listing[];
  /** Scopes that could not be listed, and so may hide members. */
  readonly unreadable: readonly { readonly scope: Scope; readonly reason: string }[];
}

/** The kinds that run pods, or say how pods are run: the answer to a `workloads` question. */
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

/** All that the planner knows of the cluster. */
export interface ClusterState {
  readonly discovery: Discovery;
  readonly recordedScopes: readonly Scope[];
  readonly hasRecord: boolean;
  readonly finishedJobs: FinishedJobs;
  readonly namespace: StoredObject | 'missing' | 'unreadable';
  readonly snapshot: Snapshot;
  readonly lookupResults: LookupResults;
  /** What the user should know about the cluster, such as that the release's record is missing. */
  readonly warnings: readonly string[];
}
