import { isFields, valueAt, type KubeObject } from '../resource/object.ts';
import { podTemplateOf } from './index.ts';

// Each key under which a pod's spec names a ConfigMap or a Secret, at any depth: in env, envFrom or any volume.
const REFERRING_KEYS = new Map([
  ...['configMap', 'configMapRef', 'configMapKeyRef'].map((key) => [key, 'ConfigMap'] as const),
  ...['secret', 'secretRef', 'secretKeyRef', 'nodePublishSecretRef'].map((key) => [key, 'Secret'] as const),
  ['imagePullSecrets', 'Secret'],
]);

/** The ConfigMaps, Secrets and ServiceAccount that an object's pods use, each as `Kind/name`. */
export function referencesOf(object: KubeObject): string[] {
  if (object.kind === 'ServiceAccount') return referencesIn(object.imagePullSecrets, 'Secret');
  const spec = podTemplateOf(object)?.spec;
  if (!isFields(spec)) return [];
  const account = spec.serviceAccountName || spec.serviceAccount || 'default';
  return [`ServiceAccount/${account as string}`, ...referencesIn(spec, undefined)];
}

function referencesIn(value: unknown, kind: string | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => referencesIn(item, kind));
  if (!isFields(value)) return [];
  const [name, secretName] = [valueAt(value, 'name'), valueAt(value, 'secretName')];
  return [
    ...(kind !== undefined && typeof name === 'string' ? [`${kind}/${name}`] : []),
    ...(typeof secretName === 'string' ? [`Secret/${secretName}`] : []),
    ...Object.entries(value).flatMap(([key, child]) => referencesIn(child, REFERRING_KEYS.get(key))),
  ];
}

/** The ServiceAccount that a Secret is a token of. A controller fills it in, and deletes it along with that account. */
export function accountOfToken({ kind, metadata }: KubeObject): string | undefined {
  return kind === 'Secret' ? metadata.annotations?.['kubernetes.io/service-account.name'] : undefined;
}
