import type { Emit } from '../events.ts';
import type { Health, HealthContext, PodLabels } from '../kinds/kind.ts';
import type { Pod } from '../kinds/pods/containers.ts';
import type { Client } from '../kube/client.ts';
import type { Redact } from '../redaction/redactor.ts';
import type { Settings } from '../resource/annotations.ts';
import type { Identity } from '../resource/identity.ts';
import type { KubeObject, StoredObject } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import type { InformerFactory } from './informer-factory.ts';

/** The user's options for judging pods. Each is undefined unless given, because its default depends on the pods. */
export interface PodCheckOptions {
  readonly failureGraceSeconds?: number;
  readonly settleSeconds?: number;
}

/** The clients, callbacks and options that are needed to watch rollouts. */
export interface Observer extends PodCheckOptions {
  readonly client: Client;
  readonly informers: InformerFactory;
  readonly emit: Emit;
  readonly redact: Redact;
  readonly addSecrets: (objects: readonly KubeObject[]) => void;
  readonly podLabelsIn: (namespace: string) => PodLabels;
  /** Deletes a pod that blocks a StatefulSet's rollout. Omitted for read-only commands. */
  readonly removeBlocker?: (set: Identity, pod: StoredObject) => void;
}

/** An object that needs a verdict, as the run wrote or found it. */
export interface WatchedObject extends LiveObject, Pick<HealthContext, 'found' | 'wanted'> {
  readonly settings: Settings;
  readonly timeoutSeconds: number;
  readonly wasWritten: boolean;
  /** The object before the write. Undefined if it is new. */
  readonly previous?: StoredObject;
  /** The latest version of the object, if known. */
  readonly current?: StoredObject;
  /** If a running task is blocking later phases, which this object may depend on, returns a promise for its end. */
  readonly runningTasks?: () => Promise<void> | undefined;
  /** Checks whether another object of the run may still create a ConfigMap or Secret that this one's pods lack. */
  readonly mayStillGetConfig?: () => boolean;
}

export interface Assessment extends Health {
  /** The workload's status says that it is ready, although its pods may still have to settle. */
  readonly isUp?: boolean;
  /** The workload's status says that it is ready, but its pods have not been listed yet. */
  readonly awaitsPods?: boolean;
  /** The pods of a workload whose status is ready, if they were checked. */
  readonly pods?: readonly Pod[];
}
