import type { Command } from 'commander';
import { releaseOptions, seconds, withReleaseFlags, type ReleaseFlags } from './flags.ts';
import { runTask } from './run-task.ts';

export function deployCommand(program: Command): void {
  withReleaseFlags(program.command('deploy'))
    .description('render, validate, apply in phases, verify and prune')
    .option('--adopt', 'take over objects that another release or tool manages')
    .option('--failure-grace <duration>', 'how long a pod may crash or fail to pull (default: 30s)', seconds)
    .option('--no-prune', 'keep what has left the templates')
    .option('--no-verify-result', "don't wait for rollouts, only for what later phases need")
    .addHelpText(
      'after',
      '\nExample:\n  davit deploy shop production -f config/deploy --current-sha "$(git rev-parse HEAD)"',
    )
    .action((namespace: string, context: string, flags: ReleaseFlags & { failureGrace?: number }) =>
      runTask(async (hooks) => {
        const { deploy } = await import('../tasks/deploy.ts');
        return deploy({
          ...releaseOptions(namespace, context, flags),
          failureGraceSeconds: flags.failureGrace,
          ...hooks,
        });
      }),
    );
}
