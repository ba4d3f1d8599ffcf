import { DavitError, TimeoutError } from '../errors.ts';
import type { Emit } from '../events.ts';

const EXIT_CODES = { succeeded: 0, failed: 1, 'has-changes': 2, 'timed-out': 70 } as const;

type Task = (hooks: { onEvent: Emit; signal: AbortSignal }) => Promise<{ status: keyof typeof EXIT_CODES }>;

/** Runs a task with its events on stderr, and sets the exit code. */
export async function runTask(task: Task): Promise<void> {
  // Should the process run out of work before the task has ended, that is no success.
  process.exitCode = EXIT_CODES.failed;
  const { openTerminal } = await import('../report/terminal.ts');
  const terminal = openTerminal(process.stderr);
  const interruption = new AbortController();
  const onEvent: Emit = (event) => {
    // Until a plan is under way there is nothing to tidy up, so a signal ends the process as usual.
    if (event.type === 'planned' && process.listenerCount('SIGTERM') === 0) abortOnSignal(interruption);
    terminal.onEvent(event);
  };
  try {
    process.exitCode = EXIT_CODES[(await task({ onEvent, signal: interruption.signal })).status];
  } catch (error) {
    terminal.error(error instanceof DavitError ? error.message : `This is a bug in davit: ${(error as Error).stack}`);
    process.exitCode = EXIT_CODES[error instanceof TimeoutError ? 'timed-out' : 'failed'];
  }
  await terminal.close();
}

/** The first signal stops new writes and gives the lock back. A second one ends the process. */
function abortOnSignal(controller: AbortController): void {
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => controller.abort(new DavitError(`Stopped by ${signal}. Run it again to finish.`)));
  }
}
