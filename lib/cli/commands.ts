import { type Command, Option } from 'commander';
import type { CommandName, GivenOptions } from '../commands/options.ts';
import { version } from '../commands/version.ts';
import { InputError } from '../errors.ts';
import { addFlags, type CliFlags, optionsFrom } from './flags.ts';
import { type CommandResult, runCommand } from './run-command.ts';

/** One command of the command line. Its flags come from the schema `options`. */
interface CommandDefinition<Name extends CommandName> {
  readonly name: string;
  readonly options: Name;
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

const RELEASE = { namespace: "the release's namespace", usage: 'NAMESPACE CONTEXT -f PATH... [options]' };

export function addCommands(program: Command): void {
  add(program, {
    name: 'deploy',
    options: 'deploy',
    description: 'render, validate, apply in phases, verify and prune',
    ...RELEASE,
    examples: [
      'shop production -f config/deploy --current-sha "$SHA"',
      'shop production -f config/deploy --only Deployment/web',
      'shop production -f config/deploy --plan approved.plan',
    ],
    run: async (options) => ({ outcome: await (await import('../commands/deploy.ts')).deploy(options) }),
  });

  // It has all the flags of `deploy`, so that changing that one word turns a deploy into a plan.
  add(program, {
    name: 'plan',
    options: 'plan',
    description: 'show what deploy would do, as a diff; never writes',
    ...RELEASE,
    extend: (command) => command.option('--exit-code', 'exit with 2 if there are changes'),
    examples: ['shop production -f config/deploy --exit-code', 'shop production -f config/deploy --out approved.plan'],
    run: async (options) => ({ plan: await (await import('../commands/deploy.ts')).plan(options) }),
  });

  add(program, {
    name: 'prune',
    options: 'prune',
    description: 'remove what has left the templates, and deploy nothing',
    ...RELEASE,
    usage: 'NAMESPACE CONTEXT (-f PATH... | --all) [options]',
    extend: addDryRunFlags,
    examples: ['shop production -f config/deploy --dry-run', 'preview-42 staging --all --allow-delete Namespace'],
    async run(options, { dryRun }) {
      const { planPrune, prune } = await import('../commands/prune.ts');
      return dryRun ? { plan: await planPrune(options) } : { outcome: await prune(options) };
    },
  });

  add(program, {
    name: 'retire',
    options: 'retire',
    description: "carry out the input's Retirements, and nothing else",
    ...RELEASE,
    examples: ['shop production -f config/deploy --every 60s'],
    run: async (options) => ({ outcome: await (await import('../commands/retire.ts')).retire(options) }),
  });

  add(program, {
    name: 'status',
    options: 'status',
    description: "show a release's members, their health and drift, and who deployed it",
    namespace: RELEASE.namespace,
    usage: 'NAMESPACE CONTEXT [options]',
    extend: (command) =>
      command.option('--exit-code', 'exit with 2 if a member is unhealthy, missing, unreadable or has drifted'),
    examples: ['shop production', 'shop production --release jobs --exit-code'],
    async run(options) {
      const release = await (await import('../commands/status.ts')).status(options);
      const { needsAttention } = await import('../report/status.ts');
      return { release, hasChanges: release.members.some(needsAttention) };
    },
  });

  add(program, {
    name: 'history',
    options: 'history',
    description: "show a release's revisions: who shipped what, when, and with what result",
    namespace: RELEASE.namespace,
    usage: 'NAMESPACE CONTEXT [options]',
    examples: ['shop production', 'shop production --revision 7'],
    run: async (options) => ({ history: await (await import('../commands/history.ts')).history(options) }),
  });

  add(program, {
    name: 'rollback',
    options: 'rollback',
    description: 'deploy a stored revision; needs no files',
    namespace: RELEASE.namespace,
    usage: 'NAMESPACE CONTEXT [--to N] [options]',
    extend: addDryRunFlags,
    examples: ['shop production', 'shop production --to 7 --dry-run', 'shop production --only app=web'],
    async run(options, { dryRun }) {
      const { planRollback, rollback } = await import('../commands/rollback.ts');
      return dryRun ? { plan: await planRollback(options) } : { outcome: await rollback(options) };
    },
  });

  add(program, {
    name: 'list',
    options: 'list',
    description: 'list the releases, with their last deploys and locks',
    usage: 'CONTEXT [NAMESPACE] [options]',
    extend: (command) => command.argument('[NAMESPACE]', 'the namespace to look in (default: all of them)'),
    examples: ['production', 'production shop'],
    run: async (options) => (await import('../commands/list.ts')).list(options),
  });

  add(program, {
    name: 'global-deploy',
    options: 'globalDeploy',
    description: 'deploy cluster-scoped objects',
    usage: 'CONTEXT -f PATH... --selector K=V [options]',
    extend: addDryRunFlags,
    examples: ['production -f config/cluster --selector app=shop'],
    async run(options, { dryRun }) {
      const { globalDeploy, planGlobalDeploy } = await import('../commands/deploy.ts');
      return dryRun ? { plan: await planGlobalDeploy(options) } : { outcome: await globalDeploy(options) };
    },
  });

  add(program, {
    name: 'render',
    options: 'render',
    description: 'print the rendered objects, Secrets included; needs no cluster',
    usage: '-f PATH... [options]',
    examples: ['-f config/deploy --bindings @staging.yaml replicas=1'],
    async run(options) {
      const { yaml } = await (await import('../commands/render.ts')).render(options);
      process.stdout.write(yaml);
      return {};
    },
  });

  add(program, {
    name: 'restart',
    options: 'restart',
    description: "replace workloads' pods, and wait for the new ones",
    namespace: "the workloads' namespace",
    usage: 'NAMESPACE CONTEXT [options]',
    extend: (command) =>
      command.addHelpText(
        'after',
        '\nWithout names, it restarts the workloads that have the annotation shipit.shopify.io/restart.',
      ),
    examples: ['shop production --deployments web jobs', 'shop production --selector tier=backend'],
    run: async (options) => ({ outcome: await (await import('../commands/restart.ts')).restart(options) }),
  });

  add(program, {
    name: 'run',
    options: 'run',
    description: 'run a task from a PodTemplate of the cluster, and stream its logs',
    namespace: "the PodTemplate's namespace",
    usage: 'NAMESPACE CONTEXT --template NAME [options]',
    examples: [
      'shop production --template tasks --arguments "rake db:seed" --env-vars VERBOSE=1',
      'shop production --template tasks --command sh -- -c date',
    ],
    run: async (options) => ({ outcome: await (await import('../commands/run.ts')).run(options) }),
  });

  add(program, {
    name: 'init',
    options: 'init',
    description: 'write an example app, with bindings for staging and production',
    extend: (command) => command.argument('[FOLDER]', 'a folder that is new or empty', 'deploy'),
    examples: ['config/deploy'],
    async run(options) {
      const { init } = await import('../commands/init.ts');
      process.stdout.write(nextStepsAfterInit(options.folder, init(options)));
      return {};
    },
  });

  add(program, {
    name: 'convert',
    options: 'convert',
    description: "turn krane's ERB templates into Handlebars",
    usage: 'FOLDER --out FOLDER',
    extend: (command) => command.argument('<FOLDER>', "a folder of krane's templates"),
    examples: ['config/deploy --out config/davit'],
    async run(options) {
      const { files, problems } = await (await import('../commands/convert.ts')).convert(options);
      process.stdout.write(`Wrote ${files.length} file${files.length === 1 ? '' : 's'} to ${options.out}.\n`);
      if (problems.length === 0) return {};
      const advice = `Convert these by hand. Each is marked with "unconverted" in ${options.out}, and fails to render.`;
      throw new InputError([...problems, { message: advice }]);
    },
  });

  program
    .command('version')
    .description('print the version')
    .addHelpText('after', '\nExample:\n  davit version')
    .action(() => void process.stdout.write(`davit ${version()}\n`));
}

function add<Name extends CommandName>(program: Command, definition: CommandDefinition<Name>): void {
  const { name, options, description, usage, namespace, extend, examples, run } = definition;
  const command = program.command(name).description(description);
  if (usage) command.usage(usage);
  if (namespace) command.argument('<NAMESPACE>', namespace);
  if (usage?.includes('CONTEXT')) command.argument('<CONTEXT>', 'a context of the kubeconfig, or in-cluster');
  addFlags(command, options);
  extend?.(command);
  const lines = examples.map((example) => `\n  davit ${name} ${example}`);
  command.addHelpText('after', `\nExample${lines.length > 1 ? 's' : ''}:${lines.join('')}`);
  command.action(() => runCommand(command, async (hooks) => run(optionsFrom(command, options, hooks), command.opts())));
}

function addDryRunFlags(command: Command): void {
  const exitCode = new Option('--exit-code', 'a dry run that exits with 2 if there are changes');
  command.option('--dry-run', 'show what it would do; never writes').addOption(exitCode.implies({ dryRun: true }));
}

function nextStepsAfterInit(folder: string, { templates, bindings }: { templates: string; bindings: string }): string {
  const input = `-f ${shellQuoted(templates)} --bindings ${shellQuoted(`@${bindings}/staging.yaml`)}`;
  const lines = [
    `Wrote an example app to ${folder}. To see it, and to deploy it:`,
    `  davit render ${input}`,
    `  davit deploy shop CONTEXT --create-namespace --cluster-wide \\`,
    `    ${input}`,
  ];
  return `${lines.join('\n')}\n`;
}

function shellQuoted(word: string): string {
  return /^[\w@./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
