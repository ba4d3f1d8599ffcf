import { filterLabelsAndAnnotations, type LabelsAndAnnotations } from './object.ts';
import { KEEP_ANNOTATION } from './annotations.ts';

const KEEP_MARKS = new Map([
  // Any value but "false" keeps the object: the annotation may have been typed by hand, and a typo must not delete it.
  [KEEP_ANNOTATION, /^(?!false$)/],
  ['helm.sh/resource-policy', /^\s*keep\s*$/i],
  ['kustomize.toolkit.fluxcd.io/prune', /^disabled$/i],
  ['kustomize.toolkit.fluxcd.io/reconcile', /^disabled$/i],
  ['kustomize.toolkit.fluxcd.io/ssa', /^ignore$/i],
  ['argocd.argoproj.io/sync-options', /(^|,)\s*(Prune|Delete)=(false|confirm)\s*(,|$)/],
  ['kapp.k14s.io/delete-strategy', /^orphan$/],
]);

export function isKeepMarkKey(key: string): boolean {
  return KEEP_MARKS.has(key);
}

/** Returns the keep marks: the labels and annotations, davit's or another tool's, that forbid deleting the object. */
export function keepMarksIn(metadata: Partial<LabelsAndAnnotations>): LabelsAndAnnotations {
  return filterLabelsAndAnnotations(metadata, (key, value) => KEEP_MARKS.get(key)?.test(value) ?? false);
}

/** Returns the key of the object's first keep mark, or undefined if it has none. */
export function keepMarkOf(metadata: Partial<LabelsAndAnnotations>): string | undefined {
  const { labels, annotations } = keepMarksIn(metadata);
  return Object.keys({ ...annotations, ...labels })[0];
}
