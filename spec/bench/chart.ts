import type { V1Deployment } from '@kubernetes/client-node';
import { dump } from 'js-yaml';
import { type Manifest, REPLICAS } from './workload.ts';

const HELPERS = `{{- define "bench.metadata" -}}
name: {{ . }}
labels:
  app: {{ . }}
{{- end }}

{{- define "bench.password" -}}
{{- if .root.Values.password -}}
{{ .root.Values.password }}
{{- else -}}
{{- $live := lookup "v1" "Secret" .root.Release.Namespace .name -}}
{{ dig "data" "PASSWORD" "" $live | b64dec | default (randAlphaNum 24) }}
{{- end -}}
{{- end }}
`;

const CONFIG_MAPS = `{{- range concat (keys .Values.apps | sortAlpha) .Values.settings }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ . }}
data:
  LOG_LEVEL: {{ $.Values.logLevel | quote }}
  PUBLIC_URL: https://{{ . }}.{{ $.Values.domain }}
  WORKERS: {{ $.Values.workers | quote }}
{{- end }}
`;

const SECRET = `stringData:
  PASSWORD: {{ include "bench.password" (dict "root" $ "name" $name) | quote }}`;

const DEPLOYMENT = `spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels:
      app: {{ $name }}
  template:
    metadata:
      labels:
        app: {{ $name }}
    spec:
      serviceAccountName: {{ $name }}
      containers:
        - name: web
          image: {{ required "Each app needs an image." $app.image | quote }}
          ports:
            - { name: http, containerPort: 8080 }
          envFrom:
            - configMapRef:
                name: {{ $name }}
            - secretRef:
                name: {{ $name }}
          resources: {{- toYaml $.Values.resources | nindent 12 }}
          readinessProbe:
            httpGet: { path: /health, port: http }`;

const SERVICE = `spec:
  selector:
    app: {{ $name }}
  ports:
    - { port: 80, targetPort: http }`;

const INGRESS = `spec:
  rules:
    - host: {{ $name }}.{{ $.Values.domain }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ $name }}
                port: { number: 80 }`;

const BUDGET = `spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: {{ $name }}`;

/** The files of a chart that renders the workload. It generates each app's password, unless the values give one. */
export const CHART: Record<string, string> = {
  'Chart.yaml': 'apiVersion: v2\nname: bench\nversion: 1.0.0\n',
  'values.yaml': dump({
    apps: {},
    settings: [],
    password: '',
    replicas: REPLICAS,
    domain: 'example.test',
    logLevel: 'info',
    workers: 4,
    resources: { requests: { cpu: 0.25, memory: '128Mi' } },
  }),
  'templates/_helpers.tpl': HELPERS,
  'templates/config-maps.yaml': CONFIG_MAPS,
  'templates/service-accounts.yaml': forEachApp('v1', 'ServiceAccount', ''),
  'templates/secrets.yaml': forEachApp('v1', 'Secret', SECRET),
  'templates/deployments.yaml': forEachApp('apps/v1', 'Deployment', DEPLOYMENT),
  'templates/services.yaml': forEachApp('v1', 'Service', SERVICE),
  'templates/ingresses.yaml': forEachApp('networking.k8s.io/v1', 'Ingress', INGRESS),
  'templates/budgets.yaml': forEachApp('policy/v1', 'PodDisruptionBudget', BUDGET, '$app.budget'),
};

/** Returns the values with which the chart renders these objects of the workload. */
export function valuesFor(manifests: Manifest[]) {
  const ofKind = (wanted: string) => manifests.filter(({ kind }) => kind === wanted);
  const namesOf = (kind: string) => ofKind(kind).map(({ metadata }) => metadata.name);
  const apps = Object.fromEntries(
    ofKind('Deployment').map((deployment) => {
      const { name } = deployment.metadata;
      const { image } = (deployment as V1Deployment).spec!.template.spec!.containers[0]!;
      return [name, { image, budget: namesOf('PodDisruptionBudget').includes(name) }];
    }),
  );
  return { apps, settings: namesOf('ConfigMap').filter((name) => !(name in apps)) };
}

function forEachApp(apiVersion: string, kind: string, body: string, condition?: string): string {
  const object = `---
apiVersion: ${apiVersion}
kind: ${kind}
metadata: {{- include "bench.metadata" $name | nindent 2 }}
${body}`;
  const guarded = condition ? `{{- if ${condition} }}\n${object}\n{{- end }}` : object;
  return `{{- range $name, $app := .Values.apps }}\n${guarded}\n{{- end }}\n`;
}
