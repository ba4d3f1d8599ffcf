import type { Command } from 'commander';
import { releaseOptions, withReleaseFlags, type ReleaseFlags } from './flags.ts';
import { runTask } from './run-task.ts';

export function pruneCommand(program: Command): void {
  withReleaseFlags(program.command('prune'))
    .description('remove what has left the templates, and deploy nothing')
    .option('--allow-missing', 'consent to prune while objects of the input are not deployed')
    .addHelpText('after', '\nExample:\n  davit prune shop production -f config/deploy')
    .action((namespace: string, context: string, flags: ReleaseFlags) =>
      runTask(async (hooks) => {
        const { prune } = await import('../tasks/prune.ts');
        return prune({ ...releaseOptions(namespace, context, flags), ...hooks });
      }),
    );
}
