import type { DavitEvent } from '../events.ts';
import type { InputOptions } from '../manifest/load.ts';
import type { Policy } from '../plan/plan.ts';

export interface RenderOptions extends InputOptions {
  /** Receives everything that the command would print. Without it, nothing is printed. */
  readonly onEvent?: (event: DavitEvent) => void;
}

export interface ReleaseOptions extends RenderOptions {
  readonly namespace: string;
  /** A context of the kubeconfig, or `in-cluster`. */
  readonly context: string;
  /** In the format of `$KUBECONFIG`, which is the default. */
  readonly kubeconfig?: string;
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
  /** The namespaces in which pruning is refused. Default: `default`, `kube-system` and `kube-public`. */
  readonly protectedNamespaces?: readonly string[];
  /** The longest that any one wait may take. Default 300. */
  readonly globalTimeoutSeconds?: number;
  /** How long to queue behind another run. Default 300. */
  readonly lockTimeoutSeconds?: number;
  /** Stops the run: no new write starts, and the lock is given back. */
  readonly signal?: AbortSignal;
}

export interface DeployOptions extends ReleaseOptions {
  /** Default true. */
  readonly prune?: boolean;
  /** If false, only what later phases depend on is waited for. Default true. */
  readonly verifyResult?: boolean;
  /** Takes over objects that another release, another deploy tool or a controller manages. */
  readonly adopt?: boolean;
  readonly createNamespace?: boolean;
  /** No dry run before the first write. A kind that the server doesn't have yet is waited for. */
  readonly skipPlanValidation?: boolean;
  /** How long a pod may crash or fail to pull before the deploy fails. Default 30. */
  readonly failureGraceSeconds?: number;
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

/** The options of any command that works on a release. */
export interface RunOptions extends DeployOptions, Pick<PruneOptions, 'allowMissing'> {
  readonly mode: Policy['mode'];
  readonly isGlobal?: boolean;
}
