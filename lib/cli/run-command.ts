import type { Command } from 'commander';
import { DavitError, type Problem, summarizeError } from '../errors.ts';
import type { Listener } from '../events.ts';
import type { Invocation, Result, ResultDocument } from '../report/document.ts';
import type { CliFlags, Hooks } from './flags.ts';
import { listenForSignals } from './signals.ts';

const EXIT_CODES = { succeeded: 0, failed: 1, 'has-changes': 2, 'timed-out': 70 } as const;

export interface CommandResult extends Result {
  /** What `--exit-code` asks about, for a command that has no plan. */
  readonly hasChanges?: boolean;
  /** The error's problems, with their files and lines. */
  readonly problems?: readonly Problem[];
}

/** Runs a command, reports its events and its result, and sets the exit code. */
export async function runCommand(command: Command, run: (hooks: Hooks) => Promise<CommandResult>): Promise<void> {
  // If the event loop runs empty before the command has ended, the process must not exit with success.
  process.exitCode = EXIT_CODES.failed;
  const start = performance.now();
  const [flags, invocation] = [command.opts<CliFlags>(), invocationOf(command)];
  const { openReporters } = await import('./reporters.ts');
  const { reporters, confirm } = await openReporters(invocation, flags);
  const { signal, early, ...interruption } = listenForSignals();
  const warnings: string[] = [];
  const onEvent: Listener = (event) => {
    interruption.onEvent(event);
    if (event.type === 'warning') warnings.push(event.message);
    const answers = reporters.map((reporter) => reporter.onEvent?.(event));
    return answers.find((backpressure) => backpressure !== undefined);
  };

  const {
    hasChanges,
    problems = [],
    ...result
  } = await Promise.race([run({ onEvent, signal, confirm }), early]).catch(resultOfError);
  const status = statusOf(result);
  const isDifferent = flags.exitCode && status === 'succeeded' && (hasChanges ?? result.plan?.hasChanges);
  const exitCode = EXIT_CODES[isDifferent ? 'has-changes' : status];
  const seconds = Math.round(performance.now() - start) / 1000;
  const document: ResultDocument = { version: 1, ...invocation, status, exitCode, seconds, ...result, warnings };
  for (const reporter of reporters) await reporter.close(document, problems);
  process.exitCode = exitCode;
  // A command that was stopped during a read or a prompt is still waiting there. Exiting also skips Node's own cleanup.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}

function statusOf({ outcome, environment, error }: Result): ResultDocument['status'] {
  if (error) return error.type === 'TimeoutError' ? 'timed-out' : 'failed';
  return (outcome ?? environment)?.status ?? 'succeeded';
}

function resultOfError(error: unknown): CommandResult {
  if (!(error instanceof DavitError)) {
    const message = `This is a bug in davit: ${(error as Error).stack}`;
    return { error: { type: 'Bug', message }, problems: [{ message }] };
  }
  return { error: summarizeError(error), problems: error.problems };
}

function invocationOf(command: Command): Invocation {
  const argument = (name: string): string =>
    command.args[command.registeredArguments.findIndex((each) => each.name() === name)] ?? '';
  return { command: command.name(), namespace: argument('NAMESPACE'), context: argument('CONTEXT') };
}
