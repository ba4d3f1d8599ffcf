import { dump } from 'js-yaml';

export type Manifest = {
  apiVersion: string;
  kind: string;
  metadata: { name: string; labels?: Record<string, string> };
  [field: string]: unknown;
};

/** Version 2 changes one image and removes one object. */
export type Version = 1 | 2;

const KINDS_PER_APP = 7;
const MAX_APPS = 20;
export const MIN_SIZE = KINDS_PER_APP;
export const REPLICAS = 2;

export function workload(size: number, version: Version): Manifest[] {
  const appCount = Math.min(Math.floor(size / KINDS_PER_APP), MAX_APPS);
  const apps = Array.from({ length: appCount }, (_, index) => app(`app-${index}`, index === 0 ? version : 1)).flat();
  const filler = Array.from({ length: size - apps.length }, (_, index) => configMap(`settings-${index}`));
  const isRemoved = ({ kind, metadata }: Manifest) => kind === 'PodDisruptionBudget' && metadata.name === 'app-0';
  return [...apps, ...filler].filter((manifest) => version === 1 || !isRemoved(manifest));
}

/** Version 1 with the image of version 2, and no object removed. */
export function workloadWithNewImage(size: number): Manifest[] {
  const changed = workload(size, 2).find(({ kind }) => kind === 'Deployment')!;
  const isChanged = ({ kind, metadata }: Manifest) => kind === changed.kind && metadata.name === changed.metadata.name;
  return workload(size, 1).map((manifest) => (isChanged(manifest) ? changed : manifest));
}

// Like real manifests, these have fields that the server rewrites: a numeric CPU, stringData, ports with no protocol.
export function app(name: string, version: Version): Manifest[] {
  const metadata = { name, labels: { app: name } };
  const selector = { matchLabels: { app: name } };
  const container = {
    name: 'web',
    image: `example.test/${name}:v${version}`,
    ports: [{ name: 'http', containerPort: 8080 }],
    envFrom: [{ configMapRef: { name } }, { secretRef: { name } }],
    resources: { requests: { cpu: 0.25, memory: '128Mi' } },
    readinessProbe: { httpGet: { path: '/health', port: 'http' } },
  };
  const template = { metadata: { labels: { app: name } }, spec: { serviceAccountName: name, containers: [container] } };
  const backend = { service: { name, port: { number: 80 } } };
  const rule = { host: `${name}.example.test`, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } };
  const ports = [{ port: 80, targetPort: 'http' }];
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    configMap(name),
    { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { PASSWORD: `password-of-${name}` } },
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { replicas: REPLICAS, selector, template } },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: { app: name }, ports } },
    { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata, spec: { rules: [rule] } },
    { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec: { maxUnavailable: 1, selector } },
  ];
}

export function configMap(name: string): Manifest {
  const data = { LOG_LEVEL: 'info', PUBLIC_URL: `https://${name}.example.test`, WORKERS: '4' };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data };
}

/** Groups the manifests into YAML files by name, which gives each app one file, in dependency order. */
export function filesOf(manifests: Manifest[]): Record<string, string> {
  const files: Record<string, string> = {};
  for (const manifest of manifests) {
    const name = `${manifest.metadata.name}.yaml`;
    files[name] = `${files[name] ?? ''}---\n${dump(manifest, { noRefs: true })}`;
  }
  return files;
}

export function withLabels(manifest: Manifest, labels: Record<string, string>): Manifest {
  return { ...manifest, metadata: { ...manifest.metadata, labels: { ...manifest.metadata.labels, ...labels } } };
}
