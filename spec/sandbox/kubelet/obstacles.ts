import type { V1Container, V1Volume } from '@kubernetes/client-node';
import type { Request } from '../api.ts';
import type { Obstacle, Pod } from './types.ts';

type Source = { name?: string; optional?: boolean; key?: string; items?: { key: string }[] };
type Reference = Source & { kind: 'ConfigMap' | 'Secret'; volume?: string };
type Content = { data?: Record<string, string>; binaryData?: Record<string, string> };

/** Finds the first missing ConfigMap, Secret or key that the pod needs to start, with a real kubelet's message. */
export async function findObstacle(request: Request, { metadata, spec }: Pod): Promise<Obstacle | undefined> {
  const references = [
    ...(spec.volumes ?? []).flatMap(volumeReferences),
    ...[...(spec.initContainers ?? []), ...spec.containers].flatMap(envReferences),
  ].filter(({ name, optional }) => name && !optional && name !== 'kube-root-ca.crt');

  const problems = await Promise.all(
    references.map((reference) => problemWith(request, metadata.namespace, reference)),
  );
  const index = problems.findIndex(Boolean);
  if (index === -1) return undefined;
  const { volume } = references[index]!;
  return volume
    ? { name: 'missing-volume', message: `MountVolume.SetUp failed for volume "${volume}" : ${problems[index]}` }
    : { name: 'missing-env', message: problems[index]! };
}

async function problemWith(request: Request, namespace: string, { kind, name, key, items = [] }: Reference) {
  const path = `/api/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;
  const { status, body } = await request<Content>('GET', path);
  if (status !== 200) return `${kind.toLowerCase()} "${name}" not found`;
  const keys = key ? [key] : items.map((item) => item.key);
  const missing = keys.find((each) => !Object.hasOwn({ ...body.data, ...body.binaryData }, each));
  return missing && `couldn't find key ${missing} in ${kind} ${namespace}/${name}`;
}

function volumeReferences({ name, configMap, secret, projected }: V1Volume): Reference[] {
  return [
    ...pair(configMap, { name: secret?.secretName, optional: secret?.optional, items: secret?.items }),
    ...(projected?.sources ?? []).flatMap((source) => pair(source.configMap, source.secret)),
  ].map((reference) => ({ ...reference, volume: name }));
}

function envReferences({ env = [], envFrom = [] }: V1Container): Reference[] {
  return [
    ...envFrom.flatMap((source) => pair(source.configMapRef, source.secretRef)),
    ...env.flatMap(({ valueFrom }) => pair(valueFrom?.configMapKeyRef, valueFrom?.secretKeyRef)),
  ];
}

function pair(configMap: Source | undefined, secret: Source | undefined): Reference[] {
  return [
    { ...configMap, kind: 'ConfigMap' },
    { ...secret, kind: 'Secret' },
  ];
}
