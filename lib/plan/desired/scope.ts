import { mapReportingAll } from '../../errors.ts';
import { CRD } from '../../kinds/custom-resource-definition.ts';
import { type Identity, isNamespace, kindKey, groupVersionKindOf } from '../../resource/identity.ts';
import { type KubeObject, matchesLabels, mergeDeep } from '../../resource/object.ts';
import { type Manifest, manifestError } from '../../resource/resource.ts';
import { formatSelector } from '../../resource/selector.ts';
import type { Policy, Step } from '../types.ts';

/** Checks whether the run may touch objects in this namespace. Pass '' for cluster-scoped objects. */
export function isInScope(namespace: string, { release, allowedScope }: Policy): boolean {
  return allowedScope === 'everywhere' || namespace === (allowedScope === 'namespace' ? release.namespace : '');
}

/** Returns the protected namespace that contains the object, or that the object itself is. */
export function protectedNamespaceOf(id: Identity, { protectedNamespaces }: Policy): string | undefined {
  return protectedNamespaces.find((namespace) => id.namespace === namespace || isNamespace(id, namespace));
}

/**
 * Checks whether the object is in a protected namespace other than the release's own. global-deploy is exempt, since it
 * has no --protected-namespaces flag.
 */
export function isWriteProtected(id: Identity, policy: Policy): boolean {
  const namespace = protectedNamespaceOf(id, policy);
  return namespace !== undefined && namespace !== policy.release.namespace && policy.allowedScope !== 'cluster-scoped';
}

export function explainOutOfScope(namespace: string, { release, allowedScope }: Policy): string {
  if (allowedScope === 'cluster-scoped') return 'namespaced, and global-deploy takes only cluster-scoped objects.';
  const where = namespace === '' ? 'cluster-scoped' : `in the namespace ${namespace}`;
  return `${where}. To go outside ${release.namespace}, pass --cluster-wide.`;
}

export function isSkippedCrd(object: KubeObject, { skipCrds }: Policy): boolean {
  return skipCrds && kindKey(groupVersionKindOf(object)) === CRD;
}

/** Splits the input into the manifests that pass `--selector` and `--skip-crds`, and the identities of the rest. */
export function selectManifests(
  input: readonly Manifest[],
  policy: Policy,
): { selected: Manifest[]; excluded: Identity[] } {
  const { selector, selectorAsFilter } = policy;
  const selected: Manifest[] = [];
  const excluded: Identity[] = [];
  mapReportingAll(input, (manifest) => {
    const { body, retirement } = manifest;
    const matches = manifest.isFromEjson || matchesLabels(body.metadata.labels, selector);
    if (isSkippedCrd(body, policy) || (selectorAsFilter && !matches && !retirement)) {
      excluded.push(...possibleIdentitiesOf(manifest, policy));
    } else if (matches || retirement) {
      selected.push(manifest);
    } else {
      throw manifestError(
        manifest,
        `it lacks the labels ${formatSelector(selector)}. Add them, or pass --selector-as-filter.`,
      );
    }
  });
  return { selected, excluded };
}

/** The kind of an excluded manifest is never looked up, so this returns both its namespaced and cluster-scoped identity. */
export function possibleIdentitiesOf({ body }: Manifest, { release }: Policy): Identity[] {
  const { group, kind } = groupVersionKindOf(body);
  const { name = '', namespace } = body.metadata;
  return [namespace || release.namespace, ''].map((scope) => ({ group, kind, namespace: scope, name }));
}

/**
 * Checks whether a Retirement's labels contradict the selector. Such a Retirement is not filtered out, since its
 * targets would then be pruned at once. It keeps them out of this run instead.
 */
export function belongsToOtherSelector({ body: { metadata } }: Manifest, { selector }: Policy): boolean {
  return !matchesLabels({ ...selector, ...metadata.labels }, selector);
}

/**
 * Adds the selector's labels to an ejson Secret, since an ejson file can't declare any. With --selector-as-filter it
 * adds none, because the Secret is shared by every filtered part of the input.
 */
export function withSelectorLabels(manifest: Manifest, { selector, selectorAsFilter }: Policy): Manifest {
  if (manifest.encryptedData === undefined) return manifest;
  const metadata = mergeDeep({ ...manifest.body.metadata }, { labels: selectorAsFilter ? {} : selector });
  return { ...manifest, isFromEjson: true, body: { ...manifest.body, metadata } };
}

/** Throws if a step writes to a protected namespace. Unchanged objects need no write, so they may be anywhere. */
export function refuseProtectedWrites(steps: readonly Step[], policy: Policy): void {
  mapReportingAll(steps, (step) => {
    if (step.action === 'none' || !isWriteProtected(step.id, policy)) return;
    const problem = `davit does not write to the protected namespace ${protectedNamespaceOf(step.id, policy)}`;
    throw manifestError(step, `${problem}. To allow it, pass --protected-namespaces with a list that leaves it out.`);
  });
}
