import type { Command } from 'commander';
import * as v from 'valibot';
import { type CommandName, type GivenOptions, SCHEMAS } from '../commands/options.ts';
import type { EnvironmentCommand } from '../project/commands/index.ts';
import { ENVIRONMENT_OPTIONS } from '../project/options.ts';
import { addFlags, type CliFlags, optionsFrom } from './flags.ts';
import { type CommandResult, runCommand } from './run-command.ts';

/** One command of the command line. Its flags come from the schema `options`. */
export interface CommandDefinition<Name extends CommandName> {
  readonly name: string;
  readonly options: Name;
  /** Which of the library's functions it calls with `--env`. Absent if it doesn't take that. */
  readonly withEnv?: { readonly call: EnvironmentCommand; readonly dryRun?: EnvironmentCommand };
  readonly description: string;
  readonly usage?: string;
  /** What NAMESPACE is, if the command takes one. */
  readonly namespace?: string;
  /** Adds the arguments and flags that are not in the schema. */
  readonly extend?: (command: Command) => void;
  readonly examples: readonly string[];
  /** Imports the command's function only now, so that each command loads no more code than it needs. */
  readonly run: (options: GivenOptions<Name>, flags: CliFlags) => Promise<CommandResult>;
}

export function addCommand<Name extends CommandName>(
  program: Command,
  definition: CommandDefinition<Name>,
  isForEnvironment: boolean,
): void {
  const { name, options, withEnv, description, usage, namespace, extend, examples, run } = definition;
  const command = program.command(name).description(description);
  const lines = examples.map((example) => `\n  davit ${name} ${example}`);
  command.addHelpText('after', `\nExample${lines.length > 1 ? 's' : ''}:${lines.join('')}`);
  if (withEnv && isForEnvironment) {
    addFlags(command.usage('--env NAME [options]'), environmentEntriesOf(options));
    command.action(() =>
      runCommand(command, (hooks) =>
        runInEnvironment(command, withEnv, optionsFrom(command, environmentEntriesOf(options), hooks)),
      ),
    );
  } else {
    if (usage) command.usage(withEnv ? `${usage}\n       davit ${name} --env NAME [options]` : usage);
    if (namespace) command.argument('<NAMESPACE>', namespace);
    if (usage?.includes('CONTEXT')) command.argument('<CONTEXT>', 'a context of the kubeconfig, or in-cluster');
    const entries: v.ObjectEntries = { ...SCHEMAS[options].entries, ...(withEnv && ENVIRONMENT_FLAGS) };
    addFlags(command, entries);
    command.action(() =>
      runCommand(command, async (hooks) =>
        run(optionsFrom(command, entries, hooks) as GivenOptions<Name>, command.opts()),
      ),
    );
  }
  extend?.(command);
}

/** Without `--env`, these are flags only so that the help lists them. */
const ENVIRONMENT_FLAGS = {
  env: v.optional(ENVIRONMENT_OPTIONS.env),
  project: ENVIRONMENT_OPTIONS.project,
  cluster: ENVIRONMENT_OPTIONS.cluster,
};

function environmentEntriesOf(name: CommandName): v.ObjectEntries {
  const { namespace: _namespace, filenames: _filenames, ...own }: v.ObjectEntries = SCHEMAS[name].entries;
  return { ...own, ...ENVIRONMENT_OPTIONS };
}

async function runInEnvironment(
  command: Command,
  { call, dryRun }: NonNullable<CommandDefinition<CommandName>['withEnv']>,
  options: object,
): Promise<CommandResult> {
  const { ENVIRONMENT_COMMANDS } = await import('../project/commands/index.ts');
  const environment = await ENVIRONMENT_COMMANDS[command.opts<CliFlags>().dryRun && dryRun ? dryRun : call](options);
  for (const { target, yaml } of environment.targets)
    if (yaml) process.stdout.write(`# Target: ${target.name}\n${yaml}`);
  const { hasChangesAnywhere } = await import('../report/environment/tables.ts');
  return { environment, hasChanges: hasChangesAnywhere(call, environment) };
}
