import type { Command } from 'commander';
import { optionsFrom, withWriteFlags, withRolloutFlags, type Flags } from '../flags.ts';
import { runTask } from '../run-command.ts';

const EXAMPLES = `
Without names, it restarts the workloads that have the annotation shipit.shopify.io/restart.

Examples:
  davit restart shop production --deployments web jobs
  davit restart shop production --selector tier=backend`;

export function restartCommand(program: Command): void {
  withRolloutFlags(withWriteFlags(program.command('restart').argument('<NAMESPACE>', "the workloads' namespace")))
    .usage('NAMESPACE CONTEXT [options]')
    .description("replace workloads' pods, and wait for the new ones")
    .option('--deployments <names...>', 'Deployments to restart')
    .option('--statefulsets <names...>', 'StatefulSets to restart')
    .option('--daemonsets <names...>', 'DaemonSets to restart')
    .option('--selector <labels>', 'k=v,k2=v2 that narrows the annotated workloads')
    .addHelpText('after', EXAMPLES)
    .action((namespace: string, context: string, flags: Flags, command: Command) =>
      runTask(command, async (hooks) => {
        const { restart } = await import('../../commands/restart.ts');
        return { outcome: await restart({ ...optionsFrom(flags), namespace, context, ...hooks }) };
      }),
    );
}
