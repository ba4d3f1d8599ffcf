import { InvalidArgumentError, Option, type Command } from 'commander';
import type { OutputFormat } from '../report/output.ts';
import { DURATION_EXAMPLES, parseDuration } from '../util/duration.ts';
import type { ReleaseOptions } from '../commands/options.ts';

/** Flags are named as the tasks' options are, except that a duration's option says its unit. */
export type Flags = Omit<ReleaseOptions, 'namespace' | 'context'> &
  Readonly<Partial<Record<'globalTimeout' | 'lockTimeout' | 'failureGrace' | 'settle' | 'every', number>>> &
  Readonly<Partial<Record<'dryRun' | 'exitCode' | 'verboseLogPrefix' | 'yes', boolean>>> & {
    readonly output?: OutputFormat;
  };

export function seconds(text: string): number {
  const value = parseDuration(text);
  if (value === undefined) throw new InvalidArgumentError(`It must be ${DURATION_EXAMPLES}.`);
  return value;
}

/** Leaves out the flags that are the command line's own business. */
export function optionsFrom<Given extends Flags>(
  flags: Given,
): Omit<Given, Exclude<keyof Flags, keyof ReleaseOptions>> & Record<`${string}Seconds`, number | undefined> {
  const {
    globalTimeout,
    lockTimeout,
    failureGrace,
    settle,
    every,
    dryRun: _dryRun,
    exitCode: _exitCode,
    output: _output,
    verboseLogPrefix: _prefix,
    yes: _yes,
    ...options
  } = flags;
  return {
    ...options,
    globalTimeoutSeconds: globalTimeout,
    lockTimeoutSeconds: lockTimeout,
    failureGraceSeconds: failureGrace,
    settleSeconds: settle,
    everySeconds: every,
  };
}

export function withInputFlags(command: Command, { needsFiles } = { needsFiles: true }): Command {
  const files = new Option('-f, --filenames <paths...>', 'files and folders of manifests; - reads stdin');
  return command
    .addOption(files.makeOptionMandatory(needsFiles))
    .option('--stdin', 'the same as -f -')
    .option('--bindings <bindings...>', 'template values: k=v,k2=v2, a JSON object, or @FILE')
    .option('--current-sha <sha>', 'the value of current_sha in templates')
    .option('--partials-dir <folder>', 'where to look for partials first');
}

export function withNamespace(command: Command): Command {
  return command
    .usage('NAMESPACE CONTEXT -f PATH... [options]')
    .argument('<NAMESPACE>', "the release's namespace")
    .option('--cluster-wide', 'allow cluster-scoped objects and other namespaces')
    .option(
      '--protected-namespaces <names...>',
      'where writing and pruning are refused (default: default kube-system kube-public)',
    );
}

export function withContext(command: Command): Command {
  return command
    .argument('<CONTEXT>', 'a context of the kubeconfig, or in-cluster')
    .addOption(new Option('--output <format>', 'print the result as one document').choices(['json', 'markdown']))
    .option('--verbose-log-prefix', 'name the context and the namespace in every line');
}

export function withWriteFlags(command: Command): Command {
  return withContext(command)
    .option(
      '--global-timeout <duration>',
      'the longest that any one wait may take (default: 300s, or davit.dev/timeout)',
      seconds,
    )
    .option('--yes', "don't ask before deleting");
}

export function withVerifyFlags(command: Command): Command {
  return command
    .option(
      '--failure-grace <duration>',
      'how long a pod may crash or fail to pull (default: 30s, and 3 restarts)',
      seconds,
    )
    .option('--no-verify-result', "don't wait for rollouts, only for what later phases need");
}

export function withRolloutFlags(command: Command): Command {
  const description = 'how long new pods must stay up (default: 10s if a container has no probe, else 0s)';
  return withVerifyFlags(command).option('--settle <duration>', description, seconds);
}

export function withReleaseFlags(command: Command): Command {
  return withWriteFlags(command)
    .option('--release <name>', 'which release (default: default, or derived from --selector)')
    .option('--selector <labels>', 'k=v,k2=v2 that every object must have')
    .option('--selector-as-filter', 'leave out objects that lack those labels')
    .option('--skip-crds', 'neither write nor prune CRDs')
    .option('--allow-delete <objects...>', 'consent to delete guarded objects: KIND or KIND/NAME')
    .option('--record-labels <labels...>', "k=v labels for the release's record, where a policy demands them")
    .option('--lock-timeout <duration>', 'how long to queue behind another run (default: 5m)', seconds);
}

export function withPruneFlags(command: Command): Command {
  return withReleaseFlags(command)
    .option('--allow-mass-prune', 'consent to prune most or all of the release')
    .option('--all-kinds', 'look for members in every kind, not only the recorded ones');
}

export function withDeployFlags(command: Command): Command {
  return withRolloutFlags(withPruneFlags(command))
    .option('--adopt', 'take over objects that another release or tool manages')
    .option('--skip-plan-validation', 'no dry run first; wait for kinds that an operator installs')
    .option('--rollback-on-failure', 'put back what this run changed, if it fails')
    .option('--prune-first <objects...>', 'KIND/NAME of leaving objects that are in the way of their successors')
    .option('--no-prune', 'keep what has left the templates');
}

/** A `deploy` command line can be turned into a `plan` by changing that one word. */
export function withAllDeployFlags(command: Command): Command {
  return withDeployFlags(withNamespace(withInputFlags(command))).option(
    '--create-namespace',
    'create NAMESPACE if it is missing',
  );
}

export function withDryRunFlags(command: Command): Command {
  const exitCode = new Option('--exit-code', 'a dry run that exits with 2 if there are changes');
  return command
    .option('--dry-run', 'show what it would do; never writes')
    .addOption(exitCode.implies({ dryRun: true }));
}
