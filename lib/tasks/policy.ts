import { InputError } from '../errors.ts';
import type { Policy } from '../plan/plan.ts';
import { sha256 } from '../resource/json.ts';
import type { Labels } from '../resource/object.ts';
import { formatSelector, parseSelector, SELECTOR_FORM } from '../resource/selector.ts';
import type { RunOptions } from './options.ts';

const PROTECTED_NAMESPACES = ['default', 'kube-system', 'kube-public'];
const DNS_LABEL = /^[a-z\d]([-a-z\d]{0,61}[a-z\d])?$/;

/** Checks the options, and fills in their defaults. */
export function policyFrom(options: RunOptions): Policy {
  const { namespace, mode, isGlobal = false, prune = true, allowDelete = [] } = options;
  const { protectedNamespaces = PROTECTED_NAMESPACES } = options;
  const selector = selectorFrom(options);
  const name = options.release ?? releaseNameFor(selector, isGlobal);
  checkName('The namespace', namespace);
  checkName('The release', name);
  const malformed = allowDelete.find((consent) => !/^[\w.-]+(\/[^/]+)?$/.test(consent));
  if (malformed !== undefined) throw new InputError(`--allow-delete takes KIND or KIND/NAME, not "${malformed}".`);
  if (prune && !isGlobal && protectedNamespaces.includes(namespace)) {
    const advice = mode === 'deploy' ? 'Pass --no-prune, or change' : 'Change';
    throw new InputError(
      `davit does not prune in the protected namespace ${namespace}. ${advice} --protected-namespaces.`,
    );
  }
  return {
    release: { namespace, name },
    mode,
    reach: isGlobal ? 'cluster-scoped' : options.clusterWide ? 'everywhere' : 'namespace',
    protectedNamespaces,
    selector,
    prune,
    allowDelete,
    selectorAsFilter: options.selectorAsFilter ?? false,
    skipCrds: options.skipCrds ?? false,
    skipValidation: options.skipPlanValidation ?? false,
    allKinds: options.allKinds ?? false,
    createNamespace: options.createNamespace ?? false,
    verifyResult: options.verifyResult ?? true,
    adopt: options.adopt ?? false,
    allowMassPrune: options.allowMassPrune ?? false,
    allowMissing: options.allowMissing ?? false,
    globalTimeoutSeconds: options.globalTimeoutSeconds ?? 300,
  };
}

function selectorFrom({ selector, selectorAsFilter, isGlobal }: RunOptions): Labels {
  if (selector === undefined && !selectorAsFilter && !isGlobal) return {};
  const labels = parseSelector(selector ?? '');
  if (labels === undefined) throw new InputError(`--selector must be given, as ${SELECTOR_FORM}.`);
  return labels;
}

/** Two selectors are two releases. The name is stored in clusters, so the way it is derived can never change. */
function releaseNameFor(selector: Labels, isGlobal: boolean): string {
  const text = formatSelector(selector);
  if (text === '') return 'default';
  const slug = text
    .toLowerCase()
    .replaceAll(/[^a-z\d]+/g, '-')
    .slice(0, 40);
  return `${isGlobal ? 'global-' : ''}${slug}-${sha256(text).slice(0, 10)}`.replace(/^-/, '');
}

function checkName(what: string, name: string): void {
  if (DNS_LABEL.test(name)) return;
  throw new InputError(`${what} "${name}" is no valid name. Use up to 63 lower-case letters, digits and hyphens.`);
}
