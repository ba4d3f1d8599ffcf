import type { Command } from 'commander';
import type { RenderOptions } from '../../commands/options.ts';
import { withInputFlags } from '../flags.ts';
import { runTask } from '../run-command.ts';

export function renderCommand(program: Command): void {
  withInputFlags(program.command('render'))
    .usage('-f PATH... [options]')
    .description('print the rendered objects, Secrets included; needs no cluster')
    .addHelpText('after', '\nExample:\n  davit render -f config/deploy --bindings @staging.yaml replicas=1')
    .action((flags: RenderOptions, command: Command) =>
      runTask(command, async ({ onEvent }) => {
        const { render } = await import('../../commands/render.ts');
        process.stdout.write((await render({ ...flags, onEvent })).yaml);
        return {};
      }),
    );
}
