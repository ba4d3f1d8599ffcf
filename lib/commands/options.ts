import type { DavitEvent } from '../events.ts';
import type { InputOptions } from '../input/load.ts';
import type { Policy } from '../plan/types.ts';
import type { TaskCommand } from './run.ts';

/** Each deletion is a phrase such as `prune Deployment/web`. */
export type Confirm = (deletions: readonly string[]) => boolean | Promise<boolean>;

interface Reporting {
  /** Receives everything that the command would print. Without it, nothing is printed. */
  readonly onEvent?: (event: DavitEvent) => void;
}

/** It takes the place of a deploy and does nothing with it, so that one object can serve both functions. */
export interface RenderOptions
  extends InputOptions, Reporting, Partial<Pick<ClusterOptions, 'namespace' | 'context' | 'kubeconfig'>> {}

export interface InitOptions {
  /** A folder that is new or empty. */
  readonly folder: string;
}

export interface ClusterOptions extends Reporting {
  readonly namespace: string;
  /** A context of the kubeconfig, or `in-cluster`. */
  readonly context: string;
  /** In the format of `$KUBECONFIG`, which is the default. */
  readonly kubeconfig?: string;
  /** The longest that any one wait may take. By default 300, or an object's own `davit.dev/timeout`. */
  readonly globalTimeoutSeconds?: number;
  /** Stops the run: no new write starts, and the lock is given back. */
  readonly signal?: AbortSignal;
  /** Is asked before the first write, if the run would delete anything. Without its yes, nothing is written. */
  readonly confirm?: Confirm;
}

export interface VerifyOptions {
  /** If false, only what later phases depend on is waited for. Default true. */
  readonly verifyResult?: boolean;
  /** How long a pod may crash or fail to pull before the run fails. By default 30, and three restarts. */
  readonly failureGraceSeconds?: number;
}

export interface SettleOptions {
  /** How long the new pods of every workload must stay up. By default 10 for a workload with no probe, and else 0. */
  readonly settleSeconds?: number;
}

export interface ReleaseOptions extends InputOptions, ClusterOptions {
  /** Default `default`, or a name derived from `selector`. */
  readonly release?: string;
  /** Labels, as `k=v,k2=v2`, that every object must have. Only members that have them are pruned. */
  readonly selector?: string;
  /** Leaves out the objects that lack the selector's labels, in place of refusing them. */
  readonly selectorAsFilter?: boolean;
  /** Neither writes nor prunes CRDs. */
  readonly skipCrds?: boolean;
  /** Looks for members in every kind that the server has, not only the recorded ones. */
  readonly allKinds?: boolean;
  /** Lets the release hold cluster-scoped objects, and objects of other namespaces. */
  readonly clusterWide?: boolean;
  /** Consent to delete guarded objects, each as `KIND` or `KIND/NAME`. */
  readonly allowDelete?: readonly string[];
  readonly allowMassPrune?: boolean;
  /** Labels, each as `k=v`, for the release's record, where a policy demands them on every ConfigMap. */
  readonly recordLabels?: readonly string[];
  /** The namespaces in which pruning is refused, and writing too unless it is `namespace`. Default: `default`, `kube-system` and `kube-public`. */
  readonly protectedNamespaces?: readonly string[];
  /** How long to queue behind another run. Default 300. */
  readonly lockTimeoutSeconds?: number;
}

export interface DeployOptions extends ReleaseOptions, VerifyOptions, SettleOptions {
  /** Default true. */
  readonly prune?: boolean;
  /** Takes over objects that another release, another deploy tool or a controller manages. */
  readonly adopt?: boolean;
  readonly createNamespace?: boolean;
  /** If an object fails or times out, puts back what this run changed, and removes what it created. */
  readonly rollbackOnFailure?: boolean;
  /** Leaving members, each as `KIND/NAME`, that are deleted just before the write that they are in the way of. */
  readonly pruneFirst?: readonly string[];
  /** No dry run before the first write. A kind that the server doesn't have yet is waited for. */
  readonly skipPlanValidation?: boolean;
}

export interface GlobalDeployOptions extends Omit<
  DeployOptions,
  'namespace' | 'clusterWide' | 'createNamespace' | 'protectedNamespaces'
> {
  readonly selector: string;
  /** Where the release's record is kept. Default `kube-system`. */
  readonly recordNamespace?: string;
}

export interface PruneOptions extends Omit<ReleaseOptions, 'filenames'> {
  /** Required, unless `all` is set. */
  readonly filenames?: readonly string[];
  /** Removes the whole release. */
  readonly all?: boolean;
  /** Prunes although objects of the input are not in the cluster yet. */
  readonly allowMissing?: boolean;
}

export interface RetireOptions extends ReleaseOptions {
  /** Tries again at this interval, until no target is waiting. */
  readonly everySeconds?: number;
}

/** Without names, it restarts the workloads that have the annotation `shipit.shopify.io/restart`. */
export interface RestartOptions extends ClusterOptions, VerifyOptions, SettleOptions {
  readonly deployments?: readonly string[];
  readonly statefulsets?: readonly string[];
  readonly daemonsets?: readonly string[];
  /** Labels, as `k=v,k2=v2`, that narrow the annotated workloads. */
  readonly selector?: string;
}

export interface RunOptions extends ClusterOptions, VerifyOptions, TaskCommand {
  /** The name of a PodTemplate in the namespace. */
  readonly template: string;
}

export type StatusOptions = Omit<ClusterOptions, 'confirm' | 'globalTimeoutSeconds'> &
  Pick<ReleaseOptions, 'release' | 'selector'>;

/** The options of any command that works on a release. */
export interface ReconcileOptions extends DeployOptions, Pick<PruneOptions, 'allowMissing'> {
  readonly mode: Policy['mode'];
  readonly isGlobal?: boolean;
}

export const DEFAULTS = { lockTimeoutSeconds: 300 } as const;
