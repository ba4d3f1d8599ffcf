import type { Command } from 'commander';
import { InputError } from '../../errors.ts';
import { optionsFrom, withWriteFlags, withVerifyFlags, type Flags } from '../flags.ts';
import { runTask } from '../run-command.ts';

interface RunFlags extends Flags {
  readonly template: string;
  readonly arguments?: string;
  readonly envVars?: string;
}

const EXAMPLES = `
Examples:
  davit run shop production --template tasks --arguments "rake db:seed" --env-vars VERBOSE=1
  davit run shop production --template tasks --command sh -- -c date`;

export function runCommand(program: Command): void {
  withVerifyFlags(withWriteFlags(program.command('run').argument('<NAMESPACE>', "the PodTemplate's namespace")))
    .usage('NAMESPACE CONTEXT --template NAME [options]')
    .description('run a task from a PodTemplate of the cluster, and stream its logs')
    .requiredOption('-f, --template <name>', 'the name of a PodTemplate with a container called task-runner')
    .option('--command <words...>', "in place of that container's command")
    .option('--arguments <text>', 'in place of its args; split at white space')
    .option('--env-vars <pairs>', 'A=1,B=2 to add to its environment')
    .addHelpText('after', EXAMPLES)
    .action((namespace: string, context: string, flags: RunFlags, command: Command) =>
      runTask(command, async (hooks) => {
        const { run } = await import('../../commands/run.ts');
        const task = { arguments: flags.arguments?.split(/\s+/).filter(Boolean), envVars: variablesIn(flags.envVars) };
        return { outcome: await run({ ...optionsFrom(flags), ...task, namespace, context, ...hooks }) };
      }),
    );
}

function variablesIn(pairs = ''): Record<string, string> {
  const entries = pairs
    .split(',')
    .filter(Boolean)
    .map((pair): [string, string] => {
      const [, name, value] = /^\s*([^=]+)=(.*)$/s.exec(pair) ?? [];
      // The pair is not quoted: it may be the rest of a password that has a comma.
      if (name === undefined || value === undefined)
        throw new InputError("--env-vars takes A=1,B=2. A value can't hold a comma.");
      return [name, value];
    });
  return Object.fromEntries(entries);
}
