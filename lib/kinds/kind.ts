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
  /** How often the container has crashed. Absent if the kubelet will not restart it. */
  readonly count: number | undefined;
  /** Present while it is up again: the time by which it has stayed up for long enough to have recovered. */
  readonly provenAt?: number;
}

/** Something wrong that may yet pass, such as an image that isn't pushed yet. It is fatal once it has lasted. */
export interface BadSign {
  /** The same for as long as the trouble is, however its wording changes. */
  readonly key: string;
  readonly detail: string;
  /** Waiting won't help. */
  readonly isFinal?: boolean;
  /** A ConfigMap or Secret is missing, which something else in the run may be about to make. */
  readonly lacksConfiguration?: boolean;
  /** The pod's events have not arrived, and may show another cause, or a pull in progress. */
  readonly awaitsEvents?: boolean;
  /** Present if the trouble is a crash. */
  readonly crashes?: Crashes;
}

export interface Health {
  /** `silent`: no status yet, from a kind that may never publish one. */
  readonly state: 'ready' | 'unverified' | 'failed' | 'timed-out' | 'progressing' | 'silent';
  readonly detail: string;
  readonly badSigns?: readonly BadSign[];
  /** How long after the write this state is a timeout, unless the object has a timeout of its own. */
  readonly limitSeconds?: number;
  /** A pod of an earlier revision that the rollout can't get past until it is deleted. */
  readonly blocker?: StoredObject;
}

export interface Surroundings {
  /** The objects that have these labels, in the same namespace if the kind has any. Undefined until they have been fetched. */
  readonly related: <Related>(kind: GroupKind, labels: Labels) => (Related & StoredObject)[] | undefined;
  /** Whether `related` gave nothing because the user may not list that kind. */
  readonly isHidden?: (kind: GroupKind) => boolean;
}

export interface PodLabels {
  /** As this run deploys them. */
  readonly incoming: readonly Labels[];
  /** Those that go with the workloads that this run relabels or prunes. */
  readonly outgoing: readonly Labels[];
}

export interface HealthContext extends Surroundings {
  readonly api: ApiResource;
  readonly settings: Settings;
  /** The object as this run wrote it, or found it if it wasn't written. */
  readonly initial: StoredObject;
  readonly wasWritten: boolean;
  /** The object before this run wrote it, unless it is new. */
  readonly previous?: StoredObject;
  /** What had its name before this run's write. Unlike `previous`, that may be an object that the run replaced. */
  readonly found?: StoredObject;
  /** What its template asks for, if the run has one. */
  readonly wanted?: KubeObject;
  /** The pod labels of the release's workloads in the same namespace. */
  readonly podLabels: PodLabels;
  readonly isHidden: (kind: GroupKind) => boolean;
}

/** A task runs to its end. `idle`: its main containers have not started, so it may be replaced. */
export type TaskState = 'idle' | 'running' | 'succeeded' | 'failed';

/** All that davit knows about one kind. */
export interface Kind<Shape = unknown> {
  readonly phase: number;
  readonly method: DeployMethod;
  readonly timeoutSeconds: number;
  /** Whether later phases wait for its verdict. */
  readonly holdsUpLaterPhases?: boolean;
  /** Absent for a kind that is ready once it exists. */
  health?(object: Shape & StoredObject, context: HealthContext): Health;
  /** What to try when it fails or times out, and its pods don't show why. */
  readonly advice?: string;
  /** The pods of its current revision. Undefined until they have been fetched. */
  pods?(object: Shape & StoredObject, surroundings: Surroundings): StoredObject[] | undefined;
  /** Where its pod template is. The path is empty for a Pod. */
  readonly podTemplatePath?: readonly string[];
  /** The labels that its health looks for on pods. Knowing them beforehand lets many objects share one watch. */
  podSelector?(object: Shape & KubeObject): Labels;
  /** Says what is lost with this object that no later deploy can bring back. It is then deleted only with consent. */
  dataLossRisk?(object: Shape & StoredObject): string | undefined;
  /** Whether going back from `current` to `earlier` would delete data. */
  losesDataOnRestore?(earlier: Shape & StoredObject, current: Shape & StoredObject): boolean;
  /** Its objects can reject other objects, or keep them from becoming healthy, so a rollback restores them first. */
  readonly constrainsOthers?: boolean;
  /** For a class or a ClusterRole, the kinds that may use it from any namespace. */
  readonly usedBy?: readonly string[];
  /** The paths that may change on a live object, for a kind whose other fields of `spec` are immutable. */
  readonly mutableFields?: RegExp;
  /** Returns `body` without the addresses and ports that `holder` has allocated, and frees only when it is deleted. */
  withoutAllocationsOf?(holder: StoredObject, body: KubeObject): KubeObject;
  readonly task?: {
    readonly runsEveryDeploy: boolean;
    /** Undefined while it depends on pods that have not been fetched. */
    state(object: Shape & StoredObject, surroundings: Surroundings): TaskState | undefined;
  };
}

/** A kind whose rules are the defaults, except for `rules`. */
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
