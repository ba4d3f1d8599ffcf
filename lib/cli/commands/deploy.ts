import type { Command } from 'commander';
import { optionsFrom, withAllDeployFlags, type Flags } from '../flags.ts';
import { runTask } from '../run-command.ts';

export function deployCommand(program: Command): void {
  withAllDeployFlags(program.command('deploy'))
    .description('render, validate, apply in phases, verify and prune')
    .addHelpText('after', '\nExample:\n  davit deploy shop production -f config/deploy --current-sha "$SHA"')
    .action((namespace: string, context: string, flags: Flags, command: Command) =>
      runTask(command, async (hooks) => {
        const { deploy } = await import('../../commands/deploy.ts');
        return { outcome: await deploy({ ...optionsFrom(flags), namespace, context, ...hooks }) };
      }),
    );
}
