import type { Command } from 'commander';
import { optionsFrom, withAllDeployFlags, type Flags } from '../flags.ts';
import { runTask } from '../run-command.ts';

export function planCommand(program: Command): void {
  withAllDeployFlags(program.command('plan'))
    .description('show what deploy would do, as a diff; never writes')
    .option('--exit-code', 'exit with 2 if there are changes')
    .addHelpText('after', '\nExample:\n  davit plan shop production -f config/deploy --exit-code')
    .action((namespace: string, context: string, flags: Flags, command: Command) =>
      runTask(command, async (hooks) => {
        const { plan } = await import('../../commands/plan.ts');
        return { plan: await plan({ ...optionsFrom(flags), namespace, context, ...hooks }) };
      }),
    );
}
