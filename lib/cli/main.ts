import { Command, CommanderError } from 'commander';
import { version } from '../tasks/version.ts';
import { deployCommand } from './deploy.ts';
import { globalDeployCommand } from './global-deploy.ts';
import { planCommand } from './plan.ts';
import { pruneCommand } from './prune.ts';
import { renderCommand } from './render.ts';
import { restartCommand } from './restart.ts';
import { retireCommand } from './retire.ts';
import { runCommand } from './run.ts';
import { respell } from './spelling.ts';
import { versionCommand } from './version.ts';

const COMMANDS = [
  deployCommand,
  planCommand,
  pruneCommand,
  retireCommand,
  globalDeployCommand,
  renderCommand,
  restartCommand,
  runCommand,
  versionCommand,
];

/** Runs a command line, and leaves its result in `process.exitCode`. Each command loads its task only when it runs. */
export async function main(args: readonly string[]): Promise<void> {
  // A reader that has seen enough, such as `head`, must not end a deploy half-way.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', ignoreClosedPipe);
  const program = new Command('davit')
    .description('Ships Kubernetes manifests, says truthfully whether it worked, and prunes what left the templates.')
    .version(`davit ${version()}`, '--version', 'print the version')
    .showHelpAfterError('Add --help to see the usage.')
    .exitOverride();
  for (const define of COMMANDS) define(program);
  try {
    const [name, ...words] = args;
    const command = program.commands.find((each) => each.name() === name);
    await program.parseAsync(command ? [command.name(), ...respell(words, command)] : args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode;
  }
}

function ignoreClosedPipe(error: NodeJS.ErrnoException): void {
  if (error.code !== 'EPIPE') throw error;
}
