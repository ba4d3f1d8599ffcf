import type { Confirm } from '../events.ts';
import type { Invocation, Reporter } from '../report/document.ts';
import { printOutput } from '../report/output.ts';
import { isAttended, openTerminal } from '../report/terminal/terminal.ts';
import type { CliFlags } from './flags.ts';

const MEASURED = ['deploy', 'global-deploy', 'restart', 'run'];

/**
 * Opens the reporters that the flags and the environment ask for, in the order in which to close them, and the prompt
 * for deletions.
 */
export async function openReporters(
  invocation: Invocation,
  flags: CliFlags,
): Promise<{ reporters: Reporter[]; confirm: Confirm | undefined }> {
  const { STATSD_ADDR, STATSD_ENV, GITHUB_ACTIONS } = process.env;
  const terminal = await openTerminal(process.stderr, invocation, flags);
  const isMeasured =
    (STATSD_ADDR || STATSD_ENV === 'development') && MEASURED.includes(invocation.command) && !flags.dryRun;
  const reporters: Reporter[] = [
    ...(isMeasured ? [(await import('../report/metrics/statsd.ts')).openStatsd(terminal.print)] : []),
    ...(GITHUB_ACTIONS === 'true' ? [(await import('../report/ci/github.ts')).openGithub(terminal.print)] : []),
    terminal,
    { close: (document) => printOutput(document, flags.output, process.stdout) },
  ];
  const canAnswer =
    isAttended(process.stderr) &&
    (process.stdin.isTTY || [...(flags.filenames ?? []), ...(flags.bindings ?? [])].some((word) => /^@?-$/.test(word)));
  const confirm: Confirm = (deletions) =>
    terminal.pausing(async () => (await import('../report/terminal/confirm.ts')).askToDelete(deletions, invocation));
  return { reporters, confirm: canAnswer && !flags.yes ? confirm : undefined };
}
