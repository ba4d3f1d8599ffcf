import type { Catalog, Listing } from '../resource/discovery.ts';
import { type ApiResource, kindKey, type Scope } from '../resource/identity.ts';
import type { Labels, StoredObject } from '../resource/object.ts';
import type { FinishedJobs, Live } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';

/** A kind that could not be listed, in an answer that is of use without it. */
export interface Gap {
  readonly reason: string;
  readonly isForbidden: boolean;
  /** The kind holds data, or owns an object that does. */
  readonly isNeeded: boolean;
}

/** The answer to a question. If any list behind it failed, `objects` is not all there is. */
export interface Finding {
  readonly objects: readonly Live[];
  readonly failures: readonly string[];
  readonly gaps?: readonly Gap[];
}

/**
 * What the guards ask about the objects around a leaving one, Retirements about targets and successors, and
 * verdicts about a CRD.
 */
export type Question =
  | { readonly about: 'workloads' | 'contents' | 'tokens'; readonly namespace: string }
  | { readonly about: 'neighbours'; readonly namespace: string; readonly kinds: 'all' | 'data' }
  | { readonly about: 'users'; readonly kinds: readonly string[] }
  | { readonly about: 'instances' | 'definition'; readonly definition: string }
  | { readonly about: 'objects'; readonly api: ApiResource; readonly namespace: string; readonly selector: Labels };

/** Findings by `questionKey`. */
export type Facts = ReadonlyMap<string, Finding>;

export function questionKey(question: Question): string {
  if ('definition' in question) return `${question.about}/${question.definition}`;
  if (question.about === 'neighbours') return `${question.about}/${question.namespace}/${question.kinds}`;
  if (question.about === 'users') return `${question.about}/${question.kinds.join()}`;
  const filter = question.about === 'objects' ? `/${kindKey(question.api)}/${formatSelector(question.selector)}` : '';
  return `${question.about}/${question.namespace}${filter}`;
}

/** What the cluster holds of a release. */
export interface Snapshot {
  readonly members: readonly Live[];
  /** Objects outside the release that bear the identity of a resource. */
  readonly namesakes: readonly Live[];
  readonly autoscalers: readonly Live[];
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
export interface World {
  readonly catalog: Catalog;
  readonly recordedScopes: readonly Scope[];
  readonly hasRecord: boolean;
  readonly finishedJobs: FinishedJobs;
  readonly namespace: StoredObject | 'missing' | 'unreadable';
  readonly snapshot: Snapshot;
  readonly facts: Facts;
}
