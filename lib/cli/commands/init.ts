import type { Command } from 'commander';
import { runTask } from '../run-command.ts';

export function initCommand(program: Command): void {
  program
    .command('init')
    .argument('[FOLDER]', 'a folder that is new or empty', 'deploy')
    .description('write an example app, with bindings for staging and production')
    .addHelpText('after', '\nExample:\n  davit init config/deploy')
    .action((folder: string, _flags: unknown, command: Command) =>
      runTask(command, async () => {
        const { init } = await import('../../commands/init.ts');
        const { templates, bindings } = init({ folder });
        const input = `-f ${quoted(templates)} --bindings ${quoted(`@${bindings}/staging.yaml`)}`;
        const lines = [
          `Wrote an example app to ${folder}. To see it, and to deploy it:`,
          `  davit render ${input}`,
          `  davit deploy shop CONTEXT --create-namespace --cluster-wide \\`,
          `    ${input}`,
        ];
        process.stdout.write(`${lines.join('\n')}\n`);
        return {};
      }),
    );
}

function quoted(word: string): string {
  return /^[\w@./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
