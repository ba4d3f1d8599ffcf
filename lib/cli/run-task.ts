import type { Command } from 'commander';
import { ClusterError, DavitError } from '../errors.ts';
import type { Emit } from '../events.ts';
import type { Invocation, Result, ResultDocument } from '../report/document.ts';
import type { Confirm } from '../tasks/options.ts';
import type { Flags } from './flags.ts';

const EXIT_CODES = { succeeded: 0, failed: 1, 'has-changes': 2, 'timed-out': 70 } as const;

interface Hooks {
  readonly onEvent: Emit;
  readonly signal: AbortSignal;
  readonly confirm: Confirm | undefined;
}

/** `hasChanges`: what `--exit-code` asks about. */
type Task = (hooks: Hooks) => Promise<Result & { readonly hasChanges?: boolean }>;

/** Runs a task, reports its events and its result, and sets the exit code. */
export async function runTask(command: Command, task: Task): Promise<void> {
  // Should the process run out of work before the task has ended, that is no success.
  process.exitCode = EXIT_CODES.failed;
  const start = performance.now();
  const [flags, invocation] = [command.opts<Flags>(), invocationOf(command)];
  const { openReporters } = await import('./reporters.ts');
  const { reporters, confirm } = await openReporters(invocation, flags);
  const interruption = new AbortController();
  const warnings: string[] = [];
  const onEvent: Emit = (event) => {
    // Until something is being written there is nothing to tidy up, so a signal ends the process as usual.
    const isUnderWay = event.type === 'planned' || event.type === 'written';
    if (isUnderWay && process.listenerCount('SIGTERM') === 0) abortOnSignal(interruption);
    if (event.type === 'warning') warnings.push(event.message);
    for (const reporter of reporters) reporter.onEvent?.(event);
  };

  const { hasChanges, ...result } = await task({ onEvent, signal: interruption.signal, confirm }).catch(resultOfError);
  const status =
    result.outcome?.status ??
    (result.error ? (result.error.type === 'TimeoutError' ? 'timed-out' : 'failed') : 'succeeded');
  const exitCode = EXIT_CODES[flags.exitCode && (hasChanges ?? result.plan?.hasChanges) ? 'has-changes' : status];
  const seconds = Math.round(performance.now() - start) / 1000;
  const document: ResultDocument = { version: 1, ...invocation, status, exitCode, seconds, ...result, warnings };
  for (const reporter of reporters) await reporter.close(document);
  process.exitCode = exitCode;
}

function resultOfError(error: unknown): Awaited<ReturnType<Task>> {
  if (!(error instanceof DavitError)) {
    return { error: { type: 'Bug', message: `This is a bug in davit: ${(error as Error).stack}` } };
  }
  // Its subclasses are no part of the library's interface.
  return { error: { type: error instanceof ClusterError ? 'ClusterError' : error.name, message: error.message } };
}

function invocationOf(command: Command): Invocation {
  const argument = (name: string): string =>
    command.args[command.registeredArguments.findIndex((each) => each.name() === name)] ?? '';
  return { command: command.name(), namespace: argument('NAMESPACE'), context: argument('CONTEXT') };
}

/** The first signal stops new writes and gives the lock back. A second one ends the process. */
function abortOnSignal(controller: AbortController): void {
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => controller.abort(new DavitError(`Stopped by ${signal}. Run it again to finish.`)));
  }
}
