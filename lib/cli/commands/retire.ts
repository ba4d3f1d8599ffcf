import type { Command } from 'commander';
import { optionsFrom, seconds, withInputFlags, withNamespace, withReleaseFlags, type Flags } from '../flags.ts';
import { runTask } from '../run-command.ts';

export function retireCommand(program: Command): void {
  withReleaseFlags(withNamespace(withInputFlags(program.command('retire'))))
    .description("carry out the input's Retirements, and nothing else")
    .option('--every <duration>', 'try again at this interval until they are done', seconds)
    .addHelpText('after', '\nExample:\n  davit retire shop production -f config/deploy --every 60s')
    .action((namespace: string, context: string, flags: Flags, command: Command) =>
      runTask(command, async (hooks) => {
        const { retire } = await import('../../commands/retire.ts');
        return { outcome: await retire({ ...optionsFrom(flags), namespace, context, ...hooks }) };
      }),
    );
}
