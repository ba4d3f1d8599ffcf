import { filterLabelsAndAnnotations, type LabelsAndAnnotations } from './object.ts';
import { KEEP_ANNOTATION } from './annotations.ts';

const KEEP_MARKS = new Map([
  // Anything but "false": a live object's annotation may have been typed by hand, and a doubt must not delete.
  [KEEP_ANNOTATION, /^(?!false$)/],
  ['helm.sh/resource-policy', /^\s*keep\s*$/i],
  ['kustomize.toolkit.fluxcd.io/prune', /^disabled$/i],
  ['kustomize.toolkit.fluxcd.io/reconcile', /^disabled$/i],
  ['kustomize.toolkit.fluxcd.io/ssa', /^ignore$/i],
  ['argocd.argoproj.io/sync-options', /(^|,)\s*(Prune|Delete)=(false|confirm)\s*(,|$)/],
  ['kapp.k14s.io/delete-strategy', /^orphan$/],
]);

export function isKeepKey(key: string): boolean {
  return KEEP_MARKS.has(key);
}

/** The labels and annotations that ask for the object never to be deleted, in davit's words or another tool's. */
export function keepMarksIn(marks: Partial<LabelsAndAnnotations>): LabelsAndAnnotations {
  return filterLabelsAndAnnotations(marks, (key, value) => KEEP_MARKS.get(key)?.test(value) ?? false);
}

export function keepMarkOf(marks: Partial<LabelsAndAnnotations>): string | undefined {
  const { labels, annotations } = keepMarksIn(marks);
  return Object.keys({ ...annotations, ...labels })[0];
}
