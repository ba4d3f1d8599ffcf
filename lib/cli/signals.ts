import { DavitError } from '../errors.ts';
import type { DavitEvent, Stage } from '../events.ts';

/** SIGBREAK is Ctrl+Break on Windows, which has no SIGTERM. */
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', ...(process.platform === 'win32' ? ['SIGBREAK'] : [])];
const WRITING_STAGES: readonly Stage[] = ['lock', 'early-phases', 'main-phases', 'verify', 'prune', 'rollback'];

interface Interruption {
  readonly signal: AbortSignal;
  readonly onEvent: (event: DavitEvent) => void;
  /**
   * Rejects on a signal that arrives while there is nothing to clean up. The command may be stuck in a read or a
   * prompt.
   */
  readonly early: Promise<never>;
}

/**
 * Handles the signals that ask davit to stop. The first stops new writes and lets the command release the lock. A
 * second ends the process, unless it is SIGHUP: closing a terminal can send that twice.
 */
export function listenForSignals(): Interruption {
  const controller = new AbortController();
  let isWriting = false;
  let isQueued = false;
  const early = new Promise<never>((_resolve, reject) => {
    const stop = (name: string): void => {
      for (const each of STOP_SIGNALS) process.off(each, stop);
      controller.abort(
        new DavitError(`Stopped by ${name}${isWriting ? '' : ', with no write under way'}. Run it again to finish.`),
      );
      // A run that is waiting for the lock has to leave the queue first.
      if (!isWriting && !isQueued) reject(controller.signal.reason);
    };
    for (const each of [...STOP_SIGNALS, 'SIGHUP']) process.on(each, stop);
  });
  const onEvent = (event: DavitEvent): void => {
    // From its first wave on, an environment has targets at every stage, and a result to report.
    if (event.type === 'wave') isWriting = true;
    if (event.type !== 'stage' || event.target) return;
    isWriting = WRITING_STAGES.includes(event.stage);
    isQueued = event.stage === 'queue';
  };
  return { signal: controller.signal, onEvent, early };
}
