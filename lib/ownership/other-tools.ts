import { nameOf, groupVersionKindOf } from '../resource/identity.ts';
import { controllerOf, type LabelsAndAnnotations, type StoredObject } from '../resource/object.ts';
import { fieldPath, fieldsOfDavit, hasField, metadataOfOthers, writesConfiguration } from './managed-fields.ts';

interface Tool {
  readonly name: string;
  /** Any one of these labels or annotations shows that the tool manages an object. */
  readonly labels: readonly string[];
  readonly annotations: readonly string[];
  /** The tool's field managers. */
  readonly managers: readonly string[];
}

const ARGO_TRACKING_ID = 'argocd.argoproj.io/tracking-id';
const KAPP_IDENTITY = 'kapp.k14s.io/identity';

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
    annotations: [ARGO_TRACKING_ID],
    managers: ['argocd-controller', 'argocd-application-controller'],
  },
  { name: 'kapp', labels: ['kapp.k14s.io/app'], annotations: [KAPP_IDENTITY], managers: ['kapp'] },
];

/** Returns the name of the deploy tool that manages the object, if there is one besides davit and kubectl. */
export function toolManaging(object: StoredObject): string | undefined {
  const hasTrackingKey = (field: keyof LabelsAndAnnotations, key: string): boolean =>
    object.metadata[field]?.[key] !== undefined && key in metadataOfOthers(object)[field] && isInForce(key, object);
  const managers = object.metadata.managedFields?.filter(writesConfiguration).map(({ manager }) => manager) ?? [];
  return TOOLS.findLast(
    (tool) =>
      tool.labels.some((key) => hasTrackingKey('labels', key)) ||
      tool.annotations.some((key) => hasTrackingKey('annotations', key)) ||
      // Argo CD's older tracking label is one that many tools set, so its field manager is checked instead.
      (tool.name === 'Argo CD' && tool.managers.some((manager) => managers.includes(manager))),
  )?.name;
}

/** Returns the `Kind/name` of the object's controller, unless the owner reference came from the template. */
export function controllerManaging(object: StoredObject): string | undefined {
  const controller = controllerOf(object);
  const isFromTemplate = hasField(fieldsOfDavit(object), fieldPath('metadata', 'ownerReferences'));
  return controller && !isFromTemplate ? nameOf(controller) : undefined;
}

/** Checks whether a tool still honours its tracking label or annotation on this object. */
function isInForce(key: string, object: StoredObject): boolean {
  const { annotations = {}, labels = {}, name, namespace } = object.metadata;
  // When kapp orphans an object, it removes its label but leaves its annotation.
  if (key === KAPP_IDENTITY) return !('kapp.k14s.io/orphaned' in labels);
  if (key !== ARGO_TRACKING_ID) return true;
  // Argo CD disregards a tracking id that was copied from another object. It is APP:GROUP/KIND:NAMESPACE/NAME.
  const [, kind, trackedNamespace, trackedName] =
    /^[^:]*:([^:]*\/[^:]+):([^/]*)\/(.+)$/.exec(annotations[key] ?? '') ?? [];
  const isInNamespace = namespace === undefined || namespace === trackedNamespace;
  return (
    kind === undefined ||
    (kind === `${groupVersionKindOf(object).group}/${object.kind}` && trackedName === name && isInNamespace)
  );
}
