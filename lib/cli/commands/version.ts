import type { Command } from 'commander';
import { version } from '../../commands/version.ts';

export function versionCommand(program: Command): void {
  program
    .command('version')
    .description('print the version')
    .addHelpText('after', '\nExample:\n  davit version')
    .action(() => void process.stdout.write(`davit ${version()}\n`));
}
