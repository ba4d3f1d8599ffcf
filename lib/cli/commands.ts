import { Argument, type Command, Option } from 'commander';
import type { CommandName } from '../commands/options.ts';
import { version } from '../commands/version.ts';
import { InputError } from '../errors.ts';
import { addCommand, type CommandDefinition } from './add-command.ts';
import type { DefineProgram } from './completion/candidates.ts';
import type { Shell } from './completion/scripts.ts';

const RELEASE = { namespace: "the release's namespace", usage: 'NAMESPACE CONTEXT -f PATH... [options]' };

export interface ProgramOptions {
  /** With `--env`, a command takes no NAMESPACE, CONTEXT or files, and `--release` takes a list. */
  readonly isForEnvironment?: boolean;
  /** Leaves out the other commands, since defining all their flags is a tenth of the start-up. */
  readonly only?: string;
}

export function addCommands(
  program: Command,
  { isForEnvironment = false, only }: ProgramOptions,
  defineProgram: DefineProgram,
): void {
  const add = <Name extends CommandName>(definition: CommandDefinition<Name>): void => {
    if (only === undefined || only === definition.name) addCommand(program, definition, isForEnvironment);
  };

  add({
    name: 'deploy',
    options: 'deploy',
    withEnv: { call: 'deploy' },
    description: 'render, validate, apply in phases, verify and prune',
    ...RELEASE,
    examples: [
      'shop production -f config/deploy --current-sha "$SHA"',
      'shop production -f config/deploy --only Deployment/web',
      'shop production -f config/deploy --plan approved.plan',
      '--env production --current-sha "$SHA"',
    ],
    run: async (options) => ({ outcome: await (await import('../commands/deploy.ts')).deploy(options) }),
  });

  // It has all the flags of `deploy`, so that changing that one word turns a deploy into a plan.
  add({
    name: 'plan',
    options: 'plan',
    withEnv: { call: 'plan' },
    description: 'show what deploy would do, as a diff; never writes',
    ...RELEASE,
    extend: (command) => command.option('--exit-code', 'exit with 2 if there are changes'),
    examples: ['shop production -f config/deploy --exit-code', 'shop production -f config/deploy --out approved.plan'],
    run: async (options) => ({ plan: await (await import('../commands/deploy.ts')).plan(options) }),
  });

  add({
    name: 'prune',
    options: 'prune',
    withEnv: { call: 'prune', dryRun: 'planPrune' },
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

  add({
    name: 'retire',
    options: 'retire',
    withEnv: { call: 'retire' },
    description: "carry out the input's Retirements, and nothing else",
    ...RELEASE,
    examples: ['shop production -f config/deploy --every 60s'],
    run: async (options) => ({ outcome: await (await import('../commands/retire.ts')).retire(options) }),
  });

  add({
    name: 'status',
    options: 'status',
    withEnv: { call: 'status' },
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

  add({
    name: 'history',
    options: 'history',
    withEnv: { call: 'history' },
    description: "show a release's revisions: who shipped what, when, and with what result",
    namespace: RELEASE.namespace,
    usage: 'NAMESPACE CONTEXT [options]',
    examples: ['shop production', 'shop production --revision 7'],
    run: async (options) => ({ history: await (await import('../commands/history.ts')).history(options) }),
  });

  add({
    name: 'rollback',
    options: 'rollback',
    withEnv: { call: 'rollback', dryRun: 'planRollback' },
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

  add({
    name: 'list',
    options: 'list',
    withEnv: { call: 'list' },
    description: 'list the releases, with their last deploys and locks',
    usage: 'CONTEXT [NAMESPACE] [options]',
    extend: (command) =>
      isForEnvironment || command.argument('[NAMESPACE]', 'the namespace to look in (default: all of them)'),
    examples: ['production', 'production shop'],
    run: async (options) => (await import('../commands/list.ts')).list(options),
  });

  add({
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

  add({
    name: 'render',
    options: 'render',
    withEnv: { call: 'render' },
    description: 'print the rendered objects, Secrets included; needs no cluster',
    usage: '-f PATH... [options]',
    examples: ['-f config/deploy --bindings @staging.yaml replicas=1'],
    async run(options) {
      const { yaml } = await (await import('../commands/render.ts')).render(options);
      process.stdout.write(yaml);
      return {};
    },
  });

  add({
    name: 'restart',
    options: 'restart',
    withEnv: { call: 'restart' },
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

  add({
    name: 'run',
    options: 'run',
    withEnv: { call: 'run' },
    description: 'run a task from a PodTemplate of the cluster, and stream its logs',
    namespace: "the PodTemplate's namespace",
    usage: 'NAMESPACE CONTEXT --template NAME [options]',
    examples: [
      'shop production --template tasks --arguments "rake db:seed" --env-vars VERBOSE=1',
      'shop production --template tasks --command sh -- -c date',
    ],
    run: async (options) => ({ outcome: await (await import('../commands/run.ts')).run(options) }),
  });

  add({
    name: 'init',
    options: 'init',
    description: 'write a project with an example app, for staging and production',
    extend: (command) => command.argument('[FOLDER]', 'a folder that is new or empty', 'deploy'),
    examples: ['config/deploy'],
    async run(options) {
      const { init } = await import('../commands/init.ts');
      process.stdout.write(nextStepsAfterInit(options.folder, init(options)));
      return {};
    },
  });

  add({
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
    .command('completion')
    .description('print the script that completes davit in bash, zsh or fish')
    .usage('bash|zsh|fish')
    .addArgument(new Argument('<SHELL>', 'the shell to print it for').choices(['bash', 'zsh', 'fish']))
    .argument('[WORDS...]', 'only for the script itself: the command line to complete')
    .addHelpText('after', '\nExample:\n  davit completion bash')
    .action(async (shell: Shell, words: string[]) => {
      const { completion } = await import('./completion/index.ts');
      process.stdout.write(await completion(shell, words, defineProgram));
    });

  program
    .command('version')
    .description('print the version')
    .addHelpText('after', '\nExample:\n  davit version')
    .action(() => void process.stdout.write(`davit ${version()}\n`));
}

function addDryRunFlags(command: Command): void {
  const exitCode = new Option('--exit-code', 'a dry run that exits with 2 if there are changes');
  command.option('--dry-run', 'show what it would do; never writes').addOption(exitCode.implies({ dryRun: true }));
}

function nextStepsAfterInit(folder: string, { templates, bindings }: { templates: string; bindings: string }): string {
  const lines = [
    `Wrote a project with an example app to ${folder}. To see the app's objects:`,
    `  davit render -f ${shellQuoted(templates)} --bindings ${shellQuoted(`@${bindings}/staging.yaml`)}`,
    'To deploy it, put your contexts into davit.yaml, and run:',
    `  cd ${shellQuoted(folder)} && davit deploy --env staging`,
  ];
  return `${lines.join('\n')}\n`;
}

function shellQuoted(word: string): string {
  // cmd.exe knows no single quotes, and PowerShell reads a bare `@` itself. A file's name can't have a double quote.
  if (process.platform === 'win32') return `"${word}"`;
  return /^[\w@./-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
