import { Command, CommanderError } from 'commander';
import { version } from '../commands/version.ts';
import type { OutputFormat } from '../report/output.ts';
import { addCommands, type ProgramOptions } from './commands.ts';
import type { CliFlags } from './flags.ts';
import { normalizeFlags } from './krane-flags.ts';

/** Runs a command line, and sets `process.exitCode`. */
export async function main(args: readonly string[]): Promise<void> {
  // If a reader such as `head` closes the pipe, the deploy must still finish.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', ignoreClosedPipe);
  const ownWords = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  const isForEnvironment = ownWords.some((word) => /^--env(=|$)/.test(word));
  const [name, ...words] = args;
  const commandIn = (program: Command): Command | undefined => program.commands.find((each) => each.name() === name);
  const narrow = defineProgram({ isForEnvironment, only: name });
  const mayPrintHelp = !commandIn(narrow) || words.includes('--help') || words.includes('-h');
  const program = mayPrintHelp ? defineProgram({ isForEnvironment }) : narrow;
  if (mayPrintHelp) (await import('./help.ts')).groupHelp(program);
  const command = commandIn(program);
  try {
    await program.parseAsync(command ? [command.name(), ...normalizeFlags(words, command)] : args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode;
    if (error.code === 'commander.missingArgument' && (command?.opts<CliFlags>().filenames?.length ?? 0) > 1)
      process.stderr.write('-f takes every word up to the next flag, so put the arguments before it.\n');
    if (command && error.exitCode !== 0) await printUsageError(command.name(), words, error);
  }
}

export function defineProgram(options: ProgramOptions = {}): Command {
  const program = new Command('davit')
    .description('Ships Kubernetes manifests, says truthfully whether it worked, and prunes what left the templates.')
    .version(`davit ${version()}`, '--version', 'print the version')
    .showHelpAfterError('Add --help to see the usage.')
    .exitOverride();
  addCommands(program, options, defineProgram);
  return program;
}

/** Reports a usage error in the format that `--output` asks for, although the command line could not be parsed. */
async function printUsageError(command: string, words: readonly string[], { message }: Error): Promise<void> {
  const format = /(?:^| )--output[= ](json|markdown)(?: |$)/.exec(words.join(' '))?.[1] as OutputFormat | undefined;
  const { printOutput } = await import('../report/output.ts');
  const failure = { status: 'failed', exitCode: 1, seconds: 0, error: { type: 'InputError', message } } as const;
  const document = { version: 1, command, namespace: '', context: '', ...failure, warnings: [] } as const;
  if (process.env.GITHUB_ACTIONS === 'true') {
    const { openGithub } = await import('../report/ci/github.ts');
    await openGithub(({ text }) => process.stderr.write(`${text}\n`)).close(document, [{ message }]);
  }
  await printOutput(document, format, process.stdout);
}

function ignoreClosedPipe(error: NodeJS.ErrnoException): void {
  // A terminal that has been closed gives EIO, and a pipe on Windows may give EOF.
  if (!['EPIPE', 'EIO', 'EOF'].includes(error.code ?? '')) throw error;
}
