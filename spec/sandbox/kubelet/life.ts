import { annotation, behaviourOf, BEHAVIOURS, scriptOf } from './behaviours.ts';
import type { Pod, Obstacle, Exit, PastRun, Stage, Life, Step } from './types.ts';

const PULL_BACKOFF_MS = 200;
const SIDECAR_STOP_MS = 100;
/** A real kubelet restarts after about 1 s, and then after 10 s, 20 s and so on. Time here runs 40 times as fast. */
const FIRST_RESTART_MS = 25;
const SECOND_RESTART_MS = 250;

export function newLife(now: number): Life {
  return { stage: { name: 'creating' }, scheduledAt: now, changedAt: now, restarts: 0 };
}

export function isRunning({ stage }: Life): boolean {
  return stage.name === 'ready' || stage.name === 'starting' || stage.name === 'unready';
}

export function advance(pod: Pod, life: Life, obstacle: Obstacle | undefined, now: number): Step {
  const { stage, started } = life;
  if (stage.name === 'ended') return { life };
  if (stage.name === 'stopping-sidecars') {
    const stoppedAt = life.changedAt + SIDECAR_STOP_MS;
    return now < stoppedAt ? { life, recheckAt: stoppedAt } : { life: enter(life, { ...stage, name: 'ended' }, now) };
  }
  if (pod.metadata.deletionTimestamp) {
    const run = pastRun(life, { exitCode: isRunning(life) ? 143 : 137 }, now);
    return { life: enter(life, { name: 'ended', run }, now) };
  }
  const waiting = started ? pull(behaviourOf(pod), life, now) : waitToStart(pod, life, obstacle, now);
  if (waiting) return waiting;
  if (stage.name === 'exited' || stage.name === 'crash-loop') return backOff(pod, life, stage.run, now);
  if (!started || !isRunning(life)) return keepRunning(pod, start(pod, life, now), now);
  const hasNewImage = started.images !== imagesOf(pod);
  return hasNewImage ? restart(pod, life, pastRun(life, { exitCode: 143 }, now), now) : keepRunning(pod, life, now);
}

function waitToStart(pod: Pod, life: Life, obstacle: Obstacle | undefined, now: number): Step | undefined {
  const behaviour = behaviourOf(pod);
  const createdAt = life.scheduledAt + (Number(annotation(pod, 'start-ms')) || 0);
  // Recheck often at first and then less often, so that pods left by finished specs cost little.
  const recheckAt = now + Math.min(100 + (now - life.scheduledAt) / 4, 2000);
  const refuse = (message: string): Step => ({ life: enter(life, { name: 'missing-env', message }, now) });

  if (!BEHAVIOURS.includes(behaviour))
    return refuse(`sandbox.test/behaviour is "${behaviour}", not one of ${BEHAVIOURS.join(', ')}`);
  if (obstacle?.name === 'missing-volume') return { life: enter(life, obstacle, now), recheckAt };
  if (now < createdAt) return { life: enter(life, { name: 'creating' }, now), recheckAt: createdAt };
  if (behaviour === 'non-root') return refuse('container has runAsNonRoot and image will run as root');
  return pull(behaviour, life, now) ?? (obstacle && { life: enter(life, obstacle, now), recheckAt });
}

/** Simulates the image pull. Returns undefined once the image is pulled. */
function pull(behaviour: string, life: Life, now: number): Step | undefined {
  const { name } = life.stage;
  if (behaviour === 'pull-hang') {
    const hasFailedBefore = name === 'pull-failed' || name === 'pull-backoff';
    return { life: name === 'pulling' ? life : enter(life, { name: 'pulling', hasFailedBefore }, now) };
  }
  if (behaviour !== 'pull-error') return undefined;
  if (name === 'pull-backoff') return { life };
  const failed = enter(life, { name: 'pull-failed' }, now);
  const backoffAt = failed.changedAt + PULL_BACKOFF_MS;
  return now < backoffAt
    ? { life: failed, recheckAt: backoffAt }
    : { life: enter(life, { name: 'pull-backoff' }, now) };
}

function start(pod: Pod, life: Life, now: number): Life {
  return { ...life, started: { at: now, images: imagesOf(pod), behaviour: behaviourOf(pod) } };
}

function restart(pod: Pod, life: Life, lastRun: PastRun, now: number): Step {
  return keepRunning(pod, start(pod, { ...life, lastRun, restarts: life.restarts + 1 }, now), now);
}

function keepRunning(pod: Pod, life: Life, now: number): Step {
  const { isReady, ending } = scriptOf(pod, life);
  if (!ending) return { life: enter(life, { name: isReady ? 'ready' : 'unready' }, now) };
  const { restartPolicy, initContainers = [] } = pod.spec;
  const isRestarted = restartPolicy === 'Always' || (restartPolicy === 'OnFailure' && ending.exit.exitCode !== 0);
  // A container killed by its probe is never shown as waiting, so its back-off is added to its running time.
  const isKilledInPlace = isRestarted && ending.exit.cause === 'liveness';
  const endsAt = life.started!.at + ending.afterMs + (isKilledInPlace ? backOffMs(life) : 0);
  if (now < endsAt) return { life: enter(life, { name: isReady ? 'ready' : 'starting' }, now), recheckAt: endsAt };

  const run = pastRun(life, ending.exit, now);
  if (isKilledInPlace) return restart(pod, life, run, now);
  if (isRestarted) return backOff(pod, start(pod, life, run.startedAt), run, now);
  const hasSidecars = initContainers.some((container) => container.restartPolicy === 'Always');
  return { life: enter(life, { name: hasSidecars ? 'stopping-sidecars' : 'ended', run }, now), recheckAt: now };
}

/** Waits out the back-off, then restarts. A pod whose behaviour annotation has changed restarts immediately. */
function backOff(pod: Pod, life: Life, run: PastRun, now: number): Step {
  const restartAt = run.finishedAt + backOffMs(life);
  if (now >= restartAt || life.started?.behaviour !== behaviourOf(pod)) return restart(pod, life, run, now);
  const waitingAt = life.restarts === 0 ? restartAt : (run.finishedAt + restartAt) / 2;
  return now < waitingAt
    ? { life: enter(life, { name: 'exited', run }, now), recheckAt: waitingAt }
    : { life: enter(life, { name: 'crash-loop', run }, now), recheckAt: restartAt };
}

/** Returns the restart delay. Unlike a real kubelet's it has no limit, so pods left by finished specs cost little. */
function backOffMs({ restarts }: Life): number {
  return restarts === 0 ? FIRST_RESTART_MS : SECOND_RESTART_MS * 2 ** (restarts - 1);
}

function pastRun({ started }: Life, exit: Exit, now: number): PastRun {
  return { ...exit, startedAt: started?.at ?? now, finishedAt: now };
}

function imagesOf({ spec }: Pod): string {
  return spec.containers.map(({ image }) => image).join(' ');
}

function enter(life: Life, stage: Stage, now: number): Life {
  return { ...life, stage, changedAt: stage.name === life.stage.name ? life.changedAt : now };
}
