import type { Command } from 'commander';
import { optionsFrom, withContext, type Flags } from '../flags.ts';
import { runTask } from '../run-command.ts';

const EXAMPLES = `
Examples:
  davit status shop production
  davit status shop production --release jobs --exit-code`;

export function statusCommand(program: Command): void {
  withContext(program.command('status').argument('<NAMESPACE>', "the release's namespace"))
    .usage('NAMESPACE CONTEXT [options]')
    .description("show a release's members, their health and drift, and who deployed it")
    .option('--release <name>', 'which release (default: default, or derived from --selector)')
    .option('--selector <labels>', 'the k=v,k2=v2 that it is deployed with')
    .option('--exit-code', 'exit with 2 if a member is unwell, missing, unreadable or has drifted')
    .addHelpText('after', EXAMPLES)
    .action((namespace: string, context: string, flags: Flags, command: Command) =>
      runTask(command, async ({ onEvent, signal }) => {
        const [{ status }, { needsAttention }] = await Promise.all([
          import('../../commands/status.ts'),
          import('../../report/status.ts'),
        ]);
        const release = await status({ ...optionsFrom(flags), namespace, context, onEvent, signal });
        return { release, hasChanges: release.members.some(needsAttention) };
      }),
    );
}
