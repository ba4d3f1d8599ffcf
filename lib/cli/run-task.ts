import type { Command } from 'commander';
import { DavitError, TimeoutError } from '../errors.ts';
import type { Emit } from '../events.ts';

const EXIT_CODES = { succeeded: 0, failed: 1, 'has-changes': 2, 'timed-out': 70 } as const;

type Task = (hooks: { onEvent: Emit; signal: AbortSignal }) => Promise<{ status: keyof typeof EXIT_CODES }>;

/** Runs a task with its events on stderr, and sets the exit code. */
export async function runTask(command: Command, task: Task): Promise<void> {
  // Should the process run out of work before the task has ended, that is no success.
  process.exitCode = EXIT_CODES.failed;
  const { openReporters } = await import('./reporters.ts');
  const reporter = await openReporters(command);
  const interruption = new AbortController();
  const onEvent: Emit = (event) => {
    // Until something is being written there is nothing to tidy up, so a signal ends the process as usual.
    const isUnderWay = event.type === 'planned' || event.type === 'written';
    if (isUnderWay && process.listenerCount('SIGTERM') === 0) abortOnSignal(interruption);
    reporter.onEvent(event);
  };
  try {
    process.exitCode = EXIT_CODES[(await task({ onEvent, signal: interruption.signal })).status];
  } catch (error) {
    reporter.onError(error);
    process.exitCode = EXIT_CODES[error instanceof TimeoutError ? 'timed-out' : 'failed'];
  }
  await reporter.close();
}

/** The first signal stops new writes and gives the lock back. A second one ends the process. */
function abortOnSignal(controller: AbortController): void {
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => controller.abort(new DavitError(`Stopped by ${signal}. Run it again to finish.`)));
  }
}
