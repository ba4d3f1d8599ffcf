import { KEEP_ANNOTATION } from '../resource/settings.ts';
import { controllerOf, type KubeObject, type Labels, type StoredObject } from '../resource/object.ts';
import { fieldPath, fieldsOfDavit, hasField } from './fields.ts';

type Marks = Pick<KubeObject['metadata'], 'labels' | 'annotations'>;

export interface Tool {
  readonly name: string;
  /** Any of these says that the tool manages an object. */
  readonly labels: readonly string[];
  readonly annotations: readonly string[];
  /** The names under which it owns fields. */
  readonly managers: readonly string[];
}

// `app.kubernetes.io/managed-by: Helm` is not among these: `helm template` writes it too.
export const TOOLS: readonly Tool[] = [
  {
    name: 'Helm',
    labels: [],
    annotations: ['meta.helm.sh/release-name', 'meta.helm.sh/release-namespace'],
    managers: ['helm'],
  },
  {
    name: 'Flux',
    labels: ['kustomize', 'helm'].flatMap((part) => [
      `${part}.toolkit.fluxcd.io/name`,
      `${part}.toolkit.fluxcd.io/namespace`,
    ]),
    annotations: [],
    managers: ['kustomize-controller', 'helm-controller'],
  },
  {
    name: 'Argo CD',
    labels: ['argocd.argoproj.io/instance'],
    annotations: ['argocd.argoproj.io/tracking-id'],
    managers: ['argocd-controller', 'argocd-application-controller'],
  },
  { name: 'kapp', labels: ['kapp.k14s.io/app'], annotations: ['kapp.k14s.io/identity'], managers: ['kapp'] },
];

const KEEP_MARKS: readonly [key: string, value: RegExp][] = [
  // Anything but "false": a live object's annotation may have been typed by hand, and a doubt must not delete.
  [KEEP_ANNOTATION, /^(?!false$)/],
  ['helm.sh/resource-policy', /^\s*keep\s*$/i],
  ['kustomize.toolkit.fluxcd.io/prune', /^disabled$/i],
  ['argocd.argoproj.io/sync-options', /(^|,)\s*(Prune|Delete)=(false|confirm)\s*(,|$)/],
  ['kapp.k14s.io/delete-strategy', /^orphan$/],
];

/** The label or annotation that asks for the object never to be deleted. */
export function keepMarkOf({ labels, annotations }: Marks): string | undefined {
  const isSet = (value: string | undefined, pattern: RegExp): boolean => value !== undefined && pattern.test(value);
  return KEEP_MARKS.find(([key, pattern]) => isSet(annotations?.[key], pattern) || isSet(labels?.[key], pattern))?.[0];
}

/** The labels and annotations that did not come from davit's templates. */
export function marksOfOthers(object: StoredObject): Marks {
  const owned = fieldsOfDavit(object);
  const others = (field: 'labels' | 'annotations'): Labels => {
    const entries = Object.entries(object.metadata[field] ?? {});
    return Object.fromEntries(entries.filter(([key]) => !hasField(owned, fieldPath('metadata', field, key))));
  };
  return { labels: others('labels'), annotations: others('annotations') };
}

/** The deploy tool or the controller that manages the object, if there is one besides davit and kubectl. */
export function otherManagerOf(object: StoredObject): string | undefined {
  const { labels = {}, annotations = {} } = marksOfOthers(object);
  const managers = object.metadata.managedFields?.map(({ manager }) => manager) ?? [];
  const tool = TOOLS.findLast(
    (candidate) =>
      candidate.labels.some((key) => key in labels) ||
      candidate.annotations.some((key) => key in annotations) ||
      // Argo CD's classic mark is a label that everyone uses, so its field manager has to tell.
      (candidate.name === 'Argo CD' && candidate.managers.some((manager) => managers.includes(manager))),
  );
  const controller = controllerOf(object);
  const isFromTemplate = hasField(fieldsOfDavit(object), fieldPath('metadata', 'ownerReferences'));
  return tool?.name ?? (controller && !isFromTemplate ? `${controller.kind}/${controller.name}` : undefined);
}
