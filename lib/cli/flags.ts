import { InvalidArgumentError, type Command } from 'commander';
import { DURATION_EXAMPLES, parseDuration } from '../resource/duration.ts';
import type { ReleaseOptions } from '../tasks/options.ts';

/** Flags are named as the tasks' options are, except that a duration's option says its unit. */
export type ReleaseFlags = Omit<ReleaseOptions, 'namespace' | 'context'> & {
  readonly globalTimeout?: number;
  readonly lockTimeout?: number;
};

export function seconds(text: string): number {
  const value = parseDuration(text);
  if (value === undefined) throw new InvalidArgumentError(`It must be ${DURATION_EXAMPLES}.`);
  return value;
}

export function withInputFlags(command: Command): Command {
  return command
    .requiredOption('-f, --filenames <paths...>', 'files and folders of manifests; - reads stdin')
    .option('--bindings <bindings...>', 'template values: k=v,k2=v2, a JSON object, or @FILE')
    .option('--current-sha <sha>', 'the value of current_sha in templates')
    .option('--partials-dir <folder>', 'where to look for partials first');
}

export function withReleaseFlags(command: Command): Command {
  return withInputFlags(command)
    .usage('NAMESPACE CONTEXT -f PATH... [options]')
    .argument('<NAMESPACE>', "the release's namespace")
    .argument('<CONTEXT>', 'a context of the kubeconfig, or in-cluster')
    .option('--release <name>', 'which release of the namespace (default: default)')
    .option('--cluster-wide', 'allow cluster-scoped objects and other namespaces')
    .option('--allow-delete <objects...>', 'consent to delete guarded objects: KIND or KIND/NAME')
    .option('--allow-mass-prune', 'consent to prune most or all of the release')
    .option('--protected-namespaces <names...>', 'where pruning is refused (default: default kube-system kube-public)')
    .option('--global-timeout <duration>', 'the longest that any one wait may take (default: 300s)', seconds)
    .option('--lock-timeout <duration>', 'how long to queue behind another run (default: 5m)', seconds);
}

export function releaseOptions<Flags extends ReleaseFlags>(
  namespace: string,
  context: string,
  flags: Flags,
): Flags & ReleaseOptions {
  return {
    ...flags,
    namespace,
    context,
    globalTimeoutSeconds: flags.globalTimeout,
    lockTimeoutSeconds: flags.lockTimeout,
  };
}
