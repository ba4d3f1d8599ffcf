import type { Command } from 'commander';
import { optionsFrom, withDryRunFlags, withInputFlags, withNamespace, withPruneFlags, type Flags } from '../flags.ts';
import { runTask } from '../run-command.ts';

const EXAMPLES = `
Examples:
  davit prune shop production -f config/deploy --dry-run
  davit prune preview-42 staging --all --allow-delete Namespace`;

export function pruneCommand(program: Command): void {
  withDryRunFlags(withPruneFlags(withNamespace(withInputFlags(program.command('prune'), { needsFiles: false }))))
    .usage('NAMESPACE CONTEXT (-f PATH... | --all) [options]')
    .description('remove what has left the templates, and deploy nothing')
    .option('--all', 'remove the whole release')
    .option('--allow-missing', 'consent to prune while objects of the input are not deployed')
    .addHelpText('after', EXAMPLES)
    .action((namespace: string, context: string, flags: Flags, command: Command) =>
      runTask(command, async (hooks) => {
        const { planPrune, prune } = await import('../../commands/prune.ts');
        const options = { ...optionsFrom(flags), namespace, context, ...hooks };
        return flags.dryRun ? { plan: await planPrune(options) } : { outcome: await prune(options) };
      }),
    );
}
