import { InputError } from '../errors.ts';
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
  /** Default `default`. */
  readonly release?: string;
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
  /** How long a pod may crash or fail to pull before the deploy fails. Default 30. */
  readonly failureGraceSeconds?: number;
}

export interface PruneOptions extends ReleaseOptions {
  /** Prunes although objects of the input are not in the cluster yet. */
  readonly allowMissing?: boolean;
}

export type RunOptions = DeployOptions & PruneOptions & { readonly pruneOnly: boolean };

const PROTECTED_NAMESPACES = ['default', 'kube-system', 'kube-public'];
const DNS_LABEL = /^[a-z\d]([-a-z\d]{0,61}[a-z\d])?$/;

export function policyFrom(options: RunOptions): Policy {
  const { namespace, release: name = 'default', pruneOnly, prune = true, allowDelete = [] } = options;
  checkName('The namespace', namespace);
  checkName('The release', name);
  const malformed = allowDelete.find((consent) => !/^[\w.-]+(\/[^/]+)?$/.test(consent));
  if (malformed !== undefined) throw new InputError(`--allow-delete takes KIND or KIND/NAME, not "${malformed}".`);
  if (prune && (options.protectedNamespaces ?? PROTECTED_NAMESPACES).includes(namespace)) {
    const advice = pruneOnly ? 'Change' : 'Pass --no-prune, or change';
    throw new InputError(
      `davit does not prune in the protected namespace ${namespace}. ${advice} --protected-namespaces.`,
    );
  }
  return {
    release: { namespace, name },
    pruneOnly,
    prune,
    allowDelete,
    verifyResult: options.verifyResult ?? true,
    clusterWide: options.clusterWide ?? false,
    adopt: options.adopt ?? false,
    allowMassPrune: options.allowMassPrune ?? false,
    allowMissing: options.allowMissing ?? false,
    globalTimeoutSeconds: options.globalTimeoutSeconds ?? 300,
  };
}

function checkName(what: string, name: string): void {
  if (DNS_LABEL.test(name)) return;
  throw new InputError(`${what} "${name}" is no valid name. Use up to 63 lower-case letters, digits and hyphens.`);
}
