import { InputError } from '../errors.ts';
import type { Policy } from '../plan/types.ts';
import { sha256 } from '../util/json.ts';
import type { Labels } from '../resource/object.ts';
import { formatSelector, parseSelector, SELECTOR_FORM } from '../resource/selector.ts';
import { checkName } from '../pipeline/connect.ts';
import type { ReconcileOptions } from './options.ts';

const PROTECTED_NAMESPACES = ['default', 'kube-system', 'kube-public'];

/** Checks the options, and fills in their defaults. */
export function policyFrom(options: ReconcileOptions): Policy {
  const { namespace, mode, isGlobal = false, prune = true, allowDelete = [], pruneFirst = [] } = options;
  const protectedNamespaces = (options.protectedNamespaces ?? PROTECTED_NAMESPACES).filter(Boolean);
  const selector = selectorFrom(options);
  const name = options.release ?? releaseNameFor(selector, isGlobal);
  checkName('The release', name);
  const malformed = allowDelete.find((consent) => !/^[\w.-]+(\/[^/]+)?$/.test(consent));
  if (malformed !== undefined) throw new InputError(`--allow-delete takes KIND or KIND/NAME, not "${malformed}".`);
  const vague = pruneFirst.find((blocker) => !/^[\w.-]+\/[^/]+$/.test(blocker));
  if (vague !== undefined) throw new InputError(`--prune-first takes KIND/NAME, not "${vague}".`);
  if (!prune && pruneFirst.length > 0) throw new InputError('--prune-first and --no-prune contradict each other.');
  if (prune && !isGlobal && protectedNamespaces.includes(namespace)) {
    const advice = mode === 'deploy' ? 'Pass --no-prune, or change' : 'Change';
    throw new InputError(
      `davit does not prune in the protected namespace ${namespace}. ${advice} --protected-namespaces.`,
    );
  }
  return {
    release: { namespace, name },
    mode,
    allowedScope: isGlobal ? 'cluster-scoped' : options.clusterWide ? 'everywhere' : 'namespace',
    protectedNamespaces,
    selector,
    isNamedAfterSelector: name === releaseNameFor(selector, isGlobal),
    recordLabels: recordLabelsFrom(options),
    prune,
    allowDelete,
    pruneFirst,
    selectorAsFilter: options.selectorAsFilter ?? false,
    skipCrds: options.skipCrds ?? false,
    skipValidation: options.skipPlanValidation ?? false,
    allKinds: options.allKinds ?? false,
    createNamespace: options.createNamespace ?? false,
    verifyResult: options.verifyResult ?? true,
    rollsBack: options.rollbackOnFailure ?? false,
    adopt: options.adopt ?? false,
    allowMassPrune: options.allowMassPrune ?? false,
    allowMissing: options.allowMissing ?? false,
    globalTimeoutSeconds: options.globalTimeoutSeconds,
  };
}

function recordLabelsFrom({ recordLabels = [] }: ReconcileOptions): Labels {
  const labels = recordLabels.length === 0 ? {} : parseSelector(recordLabels.join(','));
  if (labels === undefined) throw new InputError(`--record-labels must be ${SELECTOR_FORM}, each key once.`);
  return labels;
}

function selectorFrom({ selector, selectorAsFilter, isGlobal }: ReconcileOptions): Labels {
  return selector === undefined && !selectorAsFilter && !isGlobal ? {} : labelsOf(selector ?? '');
}

export function labelsOf(selector: string): Labels {
  const labels = parseSelector(selector);
  if (labels === undefined)
    throw new InputError(`--selector must be ${selector === '' ? 'given, as ' : ''}${SELECTOR_FORM}.`);
  return labels;
}

/** Two selectors are two releases. The name is stored in clusters, so the way it is derived can never change. */
export function releaseNameFor(selector: Labels, isGlobal: boolean): string {
  const text = formatSelector(selector);
  if (text === '') return 'default';
  const slug = text
    .toLowerCase()
    .replaceAll(/[^a-z\d]+/g, '-')
    .slice(0, 40);
  return `${isGlobal ? 'global-' : ''}${slug}-${sha256(text).slice(0, 10)}`.replace(/^-/, '');
}
