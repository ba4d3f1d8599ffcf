import type { Command } from 'commander';
import { optionsFrom, withDeployFlags, withDryRunFlags, withInputFlags, type Flags } from '../flags.ts';
import { runTask } from '../run-command.ts';

export function globalDeployCommand(program: Command): void {
  withDryRunFlags(withDeployFlags(withInputFlags(program.command('global-deploy'))))
    .usage('CONTEXT -f PATH... --selector K=V [options]')
    .description('deploy cluster-scoped objects')
    .option('--record-namespace <name>', "where the release's record is kept (default: kube-system)")
    .addHelpText('after', '\nExample:\n  davit global-deploy production -f config/cluster --selector app=shop')
    .action((context: string, flags: Flags & { selector: string }, command: Command) =>
      runTask(command, async (hooks) => {
        const { globalDeploy, planGlobalDeploy } = await import('../../commands/deploy.ts');
        const options = { ...optionsFrom(flags), context, ...hooks };
        return flags.dryRun ? { plan: await planGlobalDeploy(options) } : { outcome: await globalDeploy(options) };
      }),
    );
}
