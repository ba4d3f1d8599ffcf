import type { V1PodSpec } from '@kubernetes/client-node';

export type Pod = {
  metadata: {
    name: string;
    namespace: string;
    uid: string;
    annotations?: Record<string, string>;
    finalizers?: string[];
    deletionTimestamp?: string;
    deletionGracePeriodSeconds?: number;
  };
  spec: V1PodSpec;
};

export type Obstacle = { name: 'missing-volume' | 'missing-env'; message: string };

/** How a container run ends. `cause` is absent if the program exited by itself. */
export type Exit = { exitCode: number; cause?: 'liveness' | 'start' | 'hook'; message?: string };
export type PastRun = Exit & { startedAt: number; finishedAt: number };

/** What all of a pod's regular containers are doing. `exited` and `crash-loop` are the two halves of a back-off. */
export type Stage =
  | Obstacle
  | { name: 'creating' | 'pull-failed' | 'pull-backoff' | 'ready' | 'starting' | 'unready' }
  | { name: 'pulling'; hasFailedBefore: boolean }
  | { name: 'exited' | 'crash-loop' | 'stopping-sidecars' | 'ended'; run: PastRun };

export type Life = {
  stage: Stage;
  scheduledAt: number;
  changedAt: number;
  /** When the current run began, and the pod's images and behaviour at that time. */
  started?: { at: number; images: string; behaviour: string };
  restarts: number;
  /** The previous run. */
  lastRun?: PastRun;
};

/** `recheckAt` is the time at which the stage may change even if the pod does not. */
export type Step = { life: Life; recheckAt?: number };
