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

/** What all of a pod's regular containers are doing. */
export type Stage =
  | Obstacle
  | { name: 'creating' | 'pull-failed' | 'pull-backoff' | 'ready' | 'unready' }
  | { name: 'crash-loop' | 'ended'; exitCode: number };

export type Life = {
  stage: Stage;
  scheduledAt: number;
  changedAt: number;
  startedAt?: number;
  restarts: number;
  lastExit?: { exitCode: number; at: number };
};

/** `recheckAt` is when the stage may change with no change to the pod. */
export type Step = { life: Life; recheckAt?: number };

const BEHAVIOURS = ['run', 'complete', 'fail', 'crash', 'pull-error', 'never-ready'];
const DEFAULT_RUN_MS = 100;
const PULL_BACKOFF_MS = 200;
const FIRST_RESTART_MS = 250;

export function annotation(pod: Pod, name: string): string | undefined {
  return pod.metadata.annotations?.[`sandbox.test/${name}`];
}

export function newLife(now: number): Life {
  return { stage: { name: 'creating' }, scheduledAt: now, changedAt: now, restarts: 0 };
}

export function isRunning({ stage }: Life): boolean {
  return stage.name === 'ready' || stage.name === 'unready';
}

export function advance(pod: Pod, life: Life, obstacle: Obstacle | undefined, now: number): Step {
  if (life.stage.name === 'ended') return { life };
  if (pod.metadata.deletionTimestamp) {
    return { life: enter(life, { name: 'ended', exitCode: isRunning(life) ? 143 : 137 }, now) };
  }

  const behaviour = annotation(pod, 'behaviour') ?? (pod.spec.restartPolicy === 'Always' ? 'run' : 'complete');
  const waiting = life.startedAt === undefined ? waitToStart(pod, life, behaviour, obstacle, now) : undefined;
  if (waiting) return waiting;

  const started = { ...life, startedAt: life.startedAt ?? now };
  if (behaviour === 'crash') return crashLoop(started, 1, now);
  if (behaviour === 'complete') return runToEnd(pod, started, 0, now);
  if (behaviour === 'fail') return runToEnd(pod, started, 1, now);
  if (behaviour === 'pull-error') return failToPull(started, now);
  return { life: enter(started, { name: behaviour === 'run' ? 'ready' : 'unready' }, now) };
}

function waitToStart(pod: Pod, life: Life, behaviour: string, obstacle: Obstacle | undefined, now: number) {
  const createdAt = life.scheduledAt + (Number(annotation(pod, 'start-ms')) || 0);
  // Looks again soon at first and then more rarely, so that forgotten pods cost little.
  const recheckAt = now + Math.min(100 + (now - life.scheduledAt) / 4, 2000);

  if (!BEHAVIOURS.includes(behaviour)) {
    const message = `sandbox.test/behaviour is "${behaviour}", not one of ${BEHAVIOURS.join(', ')}`;
    return { life: enter(life, { name: 'missing-env', message }, now) };
  }
  if (obstacle?.name === 'missing-volume') return { life: enter(life, obstacle, now), recheckAt };
  if (now < createdAt) return { life: enter(life, { name: 'creating' }, now), recheckAt: createdAt };
  if (behaviour === 'pull-error') return failToPull(life, now);
  return obstacle && { life: enter(life, obstacle, now), recheckAt };
}

function failToPull(life: Life, now: number): Step {
  if (life.stage.name === 'pull-backoff') return { life };
  const failed = enter(life, { name: 'pull-failed' }, now);
  const backoffAt = failed.changedAt + PULL_BACKOFF_MS;
  return now < backoffAt
    ? { life: failed, recheckAt: backoffAt }
    : { life: enter(life, { name: 'pull-backoff' }, now) };
}

function runToEnd(pod: Pod, life: Life & { startedAt: number }, exitCode: number, now: number): Step {
  const endsAt = life.startedAt + Number(annotation(pod, 'run-ms') ?? DEFAULT_RUN_MS);
  if (now < endsAt) return { life: enter(life, { name: 'ready' }, now), recheckAt: endsAt };
  const { restartPolicy } = pod.spec;
  const restarts = restartPolicy === 'Always' || (restartPolicy === 'OnFailure' && exitCode !== 0);
  return restarts ? crashLoop(life, exitCode, now) : { life: enter(life, { name: 'ended', exitCode }, now) };
}

// The count keeps rising, as a Job's backoffLimit needs under restartPolicy OnFailure.
function crashLoop(life: Life, exitCode: number, now: number): Step {
  const nextRestart = ({ lastExit, restarts }: Life) => (lastExit?.at ?? 0) + FIRST_RESTART_MS * 2 ** (restarts - 1);
  if (life.stage.name === 'crash-loop' && now < nextRestart(life)) return { life, recheckAt: nextRestart(life) };
  const looping = enter(life, { name: 'crash-loop', exitCode }, now);
  const restarted = { ...looping, restarts: life.restarts + 1, lastExit: { exitCode, at: now } };
  return { life: restarted, recheckAt: nextRestart(restarted) };
}

function enter(life: Life, stage: Stage, now: number): Life {
  return { ...life, stage, changedAt: stage.name === life.stage.name ? life.changedAt : now };
}
