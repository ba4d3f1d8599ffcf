import type { Command } from 'commander';
import type { Invocation, Reporter } from '../report/reporter.ts';
import { openTerminal } from '../report/terminal.ts';
import type { Flags } from './flags.ts';

const MEASURED = ['deploy', 'global-deploy', 'restart', 'run'];

/** One reporter that stands for all that the flags and the environment ask for. */
export async function openReporters(command: Command): Promise<Reporter> {
  const flags = command.opts<Flags>();
  const invocation = invocationOf(command);
  const terminal = openTerminal(process.stderr, invocation, flags);
  const { STATSD_ADDR, STATSD_ENV } = process.env;
  const isMeasured =
    (STATSD_ADDR || STATSD_ENV === 'development') && MEASURED.includes(command.name()) && !flags.dryRun;
  const statsd = isMeasured ? [(await import('../report/statsd.ts')).openStatsd(invocation, terminal.print)] : [];
  const reporters = [...statsd, terminal];
  return {
    onEvent: (event) => reporters.forEach(({ onEvent }) => onEvent(event)),
    onError: (error) => reporters.forEach(({ onError }) => onError(error)),
    async close() {
      // In turn, since the others may print to the terminal.
      for (const { close } of reporters) await close();
    },
  };
}

function invocationOf(command: Command): Invocation {
  const argument = (name: string): string =>
    command.args[command.registeredArguments.findIndex((each) => each.name() === name)] ?? '';
  return { command: command.name(), namespace: argument('NAMESPACE'), context: argument('CONTEXT') };
}
