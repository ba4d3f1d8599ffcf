import { setTimeout as sleep } from 'node:timers/promises';
import type { V1ClusterRole, V1NodeList, V1Pod } from '@kubernetes/client-node';
import type { Request } from './api.ts';
import type { Supervisor } from './supervisor.ts';

const TIMEOUT_MS = 60_000;
const PROBE_PODS = '/api/v1/namespaces/kube-system/pods';

export async function apiServerReady(supervisor: Supervisor, request: Request): Promise<void> {
  await waitFor(supervisor, 'kube-apiserver', 'become ready', async () => {
    return (await request('GET', '/readyz')).status === 200;
  });
}

export async function clusterReady(supervisor: Supervisor, request: Request): Promise<void> {
  await waitFor(supervisor, 'kubelet', 'register a node', async () => {
    return (await request<V1NodeList>('GET', '/api/v1/nodes')).body.items.length > 0;
  });
  await waitFor(supervisor, 'kube-controller-manager', 'create a ServiceAccount', async () => {
    return (await request('GET', '/api/v1/namespaces/default/serviceaccounts/default')).status === 200;
  });
  await waitFor(supervisor, 'kube-controller-manager', 'aggregate the built-in roles', async () => {
    return (await isAggregated(request, 'edit')) && (await isAggregated(request, 'admin'));
  });
  await runProbePod(supervisor, request);
}

async function isAggregated(request: Request, role: string): Promise<boolean> {
  const { body } = await request<V1ClusterRole>('GET', `/apis/rbac.authorization.k8s.io/v1/clusterroles/${role}`);
  const resources = body.rules?.flatMap((rule) => rule.resources ?? []) ?? [];
  // The permission to read logs is aggregated from `view`, later than the one for Secrets.
  return resources.includes('secrets') && resources.includes('pods/log');
}

async function runProbePod(supervisor: Supervisor, request: Request): Promise<void> {
  const probe = { metadata: { name: 'probe' }, spec: { containers: [{ name: 'probe', image: 'probe' }] } };
  const read = async () => (await request<V1Pod>('GET', `${PROBE_PODS}/probe`)).body;
  await waitFor(supervisor, 'kube-apiserver', 'admit a pod', async () => {
    return (await request('POST', PROBE_PODS, probe)).status === 201;
  });
  await waitFor(supervisor, 'kube-scheduler', 'schedule a pod', async () => Boolean((await read()).spec?.nodeName));
  await waitFor(supervisor, 'kubelet', 'start a pod', async () => (await read()).status?.phase === 'Running');
  await request('DELETE', `${PROBE_PODS}/probe?gracePeriodSeconds=0`);
}

export async function waitFor(
  supervisor: Supervisor,
  program: string,
  goal: string,
  check: () => Promise<boolean>,
  timeoutMs = TIMEOUT_MS,
) {
  const { failure, logTail } = supervisor;
  const deadline = Date.now() + timeoutMs;
  // The API server accepts connections long before it responds, and never responds without etcd.
  const timedOut = sleep(timeoutMs, false, { signal: failure, ref: false }).catch(() => false);
  while (Date.now() < deadline) {
    const isDone = await Promise.race([check(), timedOut]).catch(() => false);
    failure.throwIfAborted();
    if (isDone) return;
    await sleep(50);
  }
  throw new Error(`The sandbox's ${program} did not ${goal} in time. ${logTail(program)}`);
}
