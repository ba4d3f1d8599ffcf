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

/** What the user asks of pods. Each is absent unless it was given, since its default is more than a number. */
export interface Strictness {
  readonly failureGraceSeconds?: number;
  readonly settleSeconds?: number;
}

/** What it takes to follow rollouts. */
export interface Observer extends Strictness {
  readonly client: Client;
  readonly informers: InformerFactory;
  readonly emit: Emit;
  readonly redact: Redact;
  readonly addSecrets: (objects: readonly KubeObject[]) => void;
  readonly podLabelsIn: (namespace: string) => PodLabels;
  /** Deletes a pod that holds up a StatefulSet's rollout. Absent for a command that only reads. */
  readonly removeBlocker?: (set: Identity, pod: StoredObject) => void;
}

/** An object to be judged, as the run wrote or found it. */
export interface Subject extends LiveObject, Pick<HealthContext, 'found' | 'wanted'> {
  readonly settings: Settings;
  readonly timeoutSeconds: number;
  readonly wasWritten: boolean;
  /** As it was before the write, unless it is new. */
  readonly previous?: StoredObject;
  /** As it is by now, if that is known. */
  readonly current?: StoredObject;
  /** If a task is holding up the later phases, which it may need, this resolves when that has ended. */
  readonly runningTasks?: () => Promise<void> | undefined;
  /** Whether something in the run may still make a ConfigMap or Secret that its pods lack. */
  readonly mayBeProvidedFor?: () => boolean;
}

export interface Assessment extends Health {
  /** A workload's own status says that it is ready, though its pods may have yet to prove it. */
  readonly isUp?: boolean;
  /** It is up, and the list of its pods has not arrived. */
  readonly awaitsPods?: boolean;
  /** The pods of a workload that is up, if they were looked at. */
  readonly pods?: readonly Pod[];
}
