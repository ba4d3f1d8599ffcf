import type { Emit } from '../events.ts';
import type { PodLabels } from '../kinds/kind.ts';
import type { Cluster } from '../kube/cluster.ts';
import type { KubeObject, StoredObject } from '../resource/object.ts';
import type { Redact } from '../resource/redaction.ts';
import type { Live } from '../resource/resource.ts';
import type { Settings } from '../resource/settings.ts';
import type { Feeds } from './feeds.ts';

/** What it takes to follow rollouts. */
export interface Observer {
  readonly cluster: Cluster;
  readonly feeds: Feeds;
  readonly emit: Emit;
  readonly redact: Redact;
  readonly keepSecret: (objects: readonly KubeObject[]) => void;
  readonly failureGraceSeconds: number;
  readonly podLabelsIn: (namespace: string) => PodLabels;
}

/** An object to be judged, as the run wrote or found it. */
export interface Subject extends Live {
  readonly settings: Settings;
  readonly timeoutSeconds: number;
  readonly wasWritten: boolean;
  /** As it was before the write, unless it is new. */
  readonly previous?: StoredObject;
  /** As it is by now, if that is known. */
  readonly current?: StoredObject;
  /** Whether something in the run may still make a ConfigMap or Secret that its pods lack. */
  readonly mayBeProvidedFor?: () => boolean;
}
