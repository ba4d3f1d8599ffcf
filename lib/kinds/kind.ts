import type { ApiResource, GroupKind } from '../resource/identity.ts';
import type { KubeObject, Labels, StoredObject } from '../resource/object.ts';
import type { DeployMethod, Settings } from '../resource/annotations.ts';

export const PHASE = {
  definitions: 10,
  configuration: 20,
  customResources: 30,
  tasks: 40,
  workloads: 50,
  admission: 60,
  ownCustomResources: 70,
} as const;

export interface Crashes {
  /** How many times the container has crashed. Undefined if the kubelet will not restart it. */
  readonly count: number | undefined;
  /** Set while the container is running again: the time at which it counts as recovered, if it stays up. */
  readonly recoveredAt?: number;
}

/** A problem that may be temporary, such as an image that isn't pushed yet. It is fatal after the grace period. */
export interface BadSign {
  /** Identifies the problem, and stays the same when the wording of `detail` changes. */
  readonly key: string;
  readonly detail: string;
  /** The problem is permanent, so it gets no grace period. */
  readonly isFinal?: boolean;
  /** A ConfigMap or Secret is missing. Another object of the run may be about to create it. */
  readonly lacksConfiguration?: boolean;
  /** The pod's events have not been fetched yet. They may show a different cause, or a pull in progress. */
  readonly awaitsEvents?: boolean;
  /** Present if the problem is a crash. */
  readonly crashes?: Crashes;
}

export interface Health {
  /** `silent` means that there is no usable status yet, and the controller may never publish one. */
  readonly state: 'ready' | 'unverified' | 'failed' | 'timed-out' | 'progressing' | 'silent';
  readonly detail: string;
  readonly badSigns?: readonly BadSign[];
  /** How long after the write the object times out in this state, unless it has a timeout annotation. */
  readonly limitSeconds?: number;
  /** A pod of an earlier revision that blocks the rollout until it is deleted. */
  readonly blocker?: StoredObject;
}

/** Gives health checks access to other objects in the cluster, such as a workload's pods. */
export interface ClusterReader {
  /**
   * Returns the objects of a kind that have these labels, from the same namespace if the kind is namespaced. Returns
   * undefined until they have been fetched.
   */
  readonly related: <Related>(kind: GroupKind, labels: Labels) => (Related & StoredObject)[] | undefined;
  /** Checks whether `related` returned undefined because the user may not list that kind. */
  readonly isForbidden?: (kind: GroupKind) => boolean;
}

export interface PodLabels {
  /** The pod labels of the workloads that this run deploys. */
  readonly incoming: readonly Labels[];
  /** The pod labels that will disappear, because this run relabels or prunes their workloads. */
  readonly outgoing: readonly Labels[];
}

export interface HealthContext extends ClusterReader {
  readonly api: ApiResource;
  readonly settings: Settings;
  /** The object right after this run wrote it, or as the run found it if it wasn't written. */
  readonly initial: StoredObject;
  readonly wasWritten: boolean;
  /** The object before this run wrote it. Undefined if it is new. */
  readonly previous?: StoredObject;
  /** The object that had this name before the write. Unlike `previous`, it may be one that the run replaced. */
  readonly found?: StoredObject;
  /** The object as its template specifies it, if the run has a template for it. */
  readonly wanted?: KubeObject;
  /** The pod labels of the release's workloads in the same namespace. */
  readonly podLabels: PodLabels;
  readonly isForbidden: (kind: GroupKind) => boolean;
}

/** A task runs to completion. It is `idle` until its main containers start, and may be replaced until then. */
export type TaskState = 'idle' | 'running' | 'succeeded' | 'failed';

/** The rules that davit follows for one kind. */
export interface Kind<Shape = unknown> {
  readonly phase: number;
  readonly method: DeployMethod;
  readonly timeoutSeconds: number;
  /** Whether later phases wait for its verdict. */
  readonly blocksLaterPhases?: boolean;
  /** Evaluates the object's health. Omitted for a kind that is ready as soon as it exists. */
  health?(object: Shape & StoredObject, context: HealthContext): Health;
  /** What to try when the object fails or times out, and its pods don't show why. */
  readonly advice?: string;
  /** Returns the pods of the current revision, or undefined until they have been fetched. */
  pods?(object: Shape & StoredObject, reader: ClusterReader): StoredObject[] | undefined;
  /** The path to the pod template. It is empty for a Pod. */
  readonly podTemplatePath?: readonly string[];
  /** Returns the pod labels that `health` will query. Knowing them in advance lets many objects share one watch. */
  podSelector?(object: Shape & KubeObject): Labels;
  /** Describes what deleting this object would destroy for good. Such an object is deleted only with consent. */
  dataLossRisk?(object: Shape & StoredObject): string | undefined;
  /** Checks whether rolling back from `current` to `earlier` would delete data. */
  losesDataOnRestore?(earlier: Shape & StoredObject, current: Shape & StoredObject): boolean;
  /** Whether its objects can reject other objects or keep them unhealthy. A rollback restores these first. */
  readonly constrainsOthers?: boolean;
  /** For a ClusterRole or a class such as StorageClass, the kinds that may use it from any namespace. */
  readonly usedBy?: readonly string[];
  /** The paths that may change on a live object, for a kind whose other fields of `spec` are immutable. */
  readonly mutableFields?: RegExp;
  /** Returns `body` without the addresses and ports that are allocated to `holder` until it is deleted. */
  withoutAllocationsOf?(holder: StoredObject, body: KubeObject): KubeObject;
  readonly task?: {
    readonly runsEveryDeploy: boolean;
    /** Returns undefined if the state depends on pods that have not been fetched yet. */
    state(object: Shape & StoredObject, reader: ClusterReader): TaskState | undefined;
  };
}

/** Returns the default rules, overridden by `rules`. */
export function defineKind<Shape>(rules: Partial<Kind<Shape>>): Kind<Shape> {
  return { phase: PHASE.workloads, method: 'apply', timeoutSeconds: 300, ...rules };
}

export function ready(detail: string): Health {
  return { state: 'ready', detail };
}

export function failed(detail: string): Health {
  return { state: 'failed', detail };
}

export function unverified(detail: string): Health {
  return { state: 'unverified', detail };
}

export function progressing(detail: string): Health {
  return { state: 'progressing', detail };
}
