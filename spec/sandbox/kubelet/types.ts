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

/** How a run ends. `cause` is present unless the program ended by itself. */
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
  /** When the present run began, and what the pod asked for then. */
  started?: { at: number; images: string; behaviour: string };
  restarts: number;
  /** The run before the present one. */
  lastRun?: PastRun;
};

/** `recheckAt` is when the stage may change with no change to the pod. */
export type Step = { life: Life; recheckAt?: number };
