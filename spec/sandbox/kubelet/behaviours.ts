import type { Exit, Life, Pod } from './types.ts';

/** Describes one run of a pod's containers. Without an `ending`, they run forever. */
export type Script = { isReady: boolean; ending?: { afterMs: number; exit: Exit } };

export const BEHAVIOURS = [
  'run',
  'complete',
  'fail',
  'crash',
  'never-ready',
  'liveness-kill',
  'start-error',
  'hook-error',
  'non-root',
  'pull-error',
  'pull-hang',
];

const DEFAULT_RUN_MS = 100;
const START_ERROR = 'failed to create containerd task: executable file not found in $PATH';

export function annotation(pod: Pod, name: string): string | undefined {
  return pod.metadata.annotations?.[`sandbox.test/${name}`];
}

export function behaviourOf(pod: Pod): string {
  return annotation(pod, 'behaviour') ?? usualBehaviourOf(pod);
}

export function scriptOf(pod: Pod, { restarts }: Life): Script {
  const hasRecovered = restarts >= Number(annotation(pod, 'crashes') ?? Infinity);
  const afterMs = Number(annotation(pod, 'run-ms') ?? DEFAULT_RUN_MS);
  // A container with no probe is ready as soon as it starts, even if it is about to crash.
  const isUnprobed = !pod.spec.containers.some(({ readinessProbe, startupProbe }) => readinessProbe ?? startupProbe);
  switch (hasRecovered ? usualBehaviourOf(pod) : behaviourOf(pod)) {
    case 'complete':
      return { isReady: true, ending: { afterMs, exit: { exitCode: 0 } } };
    case 'fail':
      return { isReady: true, ending: { afterMs, exit: { exitCode: 1 } } };
    case 'crash':
      return { isReady: isUnprobed, ending: { afterMs, exit: { exitCode: 1 } } };
    case 'liveness-kill':
      return { isReady: isUnprobed, ending: { afterMs, exit: { exitCode: 0, cause: 'liveness' } } };
    case 'start-error':
      return { isReady: false, ending: { afterMs: 0, exit: { exitCode: 128, cause: 'start', message: START_ERROR } } };
    case 'hook-error':
      return { isReady: false, ending: { afterMs: 0, exit: { exitCode: 137, cause: 'hook' } } };
    case 'never-ready':
      return { isReady: false };
    default:
      return { isReady: true };
  }
}

function usualBehaviourOf(pod: Pod): string {
  return pod.spec.restartPolicy === 'Always' ? 'run' : 'complete';
}
