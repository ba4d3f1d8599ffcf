import { mapReportingAll } from '../../errors.ts';
import { CRD } from '../../kinds/custom-resource-definition.ts';
import { type Identity, isNamespace, kindKey, typeOf } from '../../resource/identity.ts';
import { type KubeObject, matchesLabels, mergeDeep } from '../../resource/object.ts';
import { type Manifest, manifestError } from '../../resource/resource.ts';
import { formatSelector } from '../../resource/selector.ts';
import type { Policy, Step } from '../types.ts';

/** Whether the run may touch objects of this namespace, which is empty for cluster-scoped ones. */
export function isInScope(namespace: string, { release, allowedScope }: Policy): boolean {
  return allowedScope === 'everywhere' || namespace === (allowedScope === 'namespace' ? release.namespace : '');
}

/** The protected namespace that the object is in, or is. */
export function protectedNamespaceOf(id: Identity, { protectedNamespaces }: Policy): string | undefined {
  return protectedNamespaces.find((namespace) => id.namespace === namespace || isNamespace(id, namespace));
}

/** A protected namespace is written to only if it is the release's own. global-deploy has no list of them to change. */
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
  return skipCrds && kindKey(typeOf(object)) === CRD;
}

/** Splits the input into what `--selector` and `--skip-crds` leave to this run, and the identities of the rest. */
export function select(input: readonly Manifest[], policy: Policy): { selected: Manifest[]; excluded: Identity[] } {
  const { selector, selectorAsFilter, release } = policy;
  const selected: Manifest[] = [];
  const excluded: Identity[] = [];
  mapReportingAll(input, (manifest) => {
    const { body, retirement } = manifest;
    const matches = manifest.isFromEjson || matchesLabels(body.metadata.labels, selector);
    if (isSkippedCrd(body, policy) || (selectorAsFilter && !matches && !retirement)) {
      const { group, kind } = typeOf(body);
      const { name = '', namespace = release.namespace } = body.metadata;
      // Its kind is never looked up, so it may be namespaced or not.
      excluded.push({ group, kind, name, namespace }, { group, kind, name, namespace: '' });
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

/** A filter can't drop a Retirement, or its targets would be pruned at once. One that is another's holds them back. */
export function belongsToOtherSelector({ body: { metadata } }: Manifest, { selector }: Policy): boolean {
  return !matchesLabels({ ...selector, ...metadata.labels }, selector);
}

/**
 * An ejson file has no place for labels, so its Secrets get the selector's. With a filter they get none: they belong to
 * the whole input, of which each filter picks a different part.
 */
export function withSelectorLabels(manifest: Manifest, { selector, selectorAsFilter }: Policy): Manifest {
  if (manifest.sealed === undefined) return manifest;
  const metadata = mergeDeep({ ...manifest.body.metadata }, { labels: selectorAsFilter ? {} : selector });
  return { ...manifest, isFromEjson: true, body: { ...manifest.body, metadata } };
}

/** An object that is already as its template says needs no write, and so may be anywhere. */
export function refuseProtectedWrites(steps: readonly Step[], policy: Policy): void {
  mapReportingAll(steps, (step) => {
    if (step.action === 'none' || !isWriteProtected(step.id, policy)) return;
    const problem = `davit does not write to the protected namespace ${protectedNamespaceOf(step.id, policy)}`;
    throw manifestError(step, `${problem}. To allow it, pass --protected-namespaces with a list that leaves it out.`);
  });
}
