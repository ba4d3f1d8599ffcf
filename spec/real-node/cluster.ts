import type { V1Pod } from '@kubernetes/client-node';
import { connect, type Credentials, type Request } from '../sandbox/api.ts';
import { apiServer, controllerManager, etcd, scheduler, writeSettings } from '../sandbox/control-plane.ts';
import { makeCertificate, makeTokens, writeKubeconfig } from '../sandbox/credentials.ts';
import { writeKubectlWrapper } from '../sandbox/kubectl.ts';
import { freePorts } from '../sandbox/loopback.ts';
import { apiServerReady, waitFor } from '../sandbox/readiness.ts';
import type { Supervisor } from '../sandbox/supervisor.ts';
import { writeDisk } from './guest/disk.ts';
import { emulator } from './guest/emulator.ts';
import { guestSettings, NODE_NAME } from './guest/settings.ts';
import { imageNamed, makeLayer } from './images.ts';
import type { Parts } from './parts.ts';
import { startRegistry } from './registry.ts';

export type Cluster = { kubeconfig: string; kubectl: string; credentials: Credentials };

const GUEST_PATIENCE_MS = 300_000;
const PODS = '/api/v1/namespaces/default/pods';

/** Starts the sandbox's control plane with the guest as its only node, and resolves when a container has run there. */
export async function startCluster(supervisor: Supervisor, { programs, kubelet, system }: Parts): Promise<Cluster> {
  const { directory, launch } = supervisor;
  const registryPort = await startRegistry(await makeLayer(system, directory));
  const ports = await freePorts();
  launch(etcd(programs, ports));

  const tls = await makeCertificate();
  const tokens = makeTokens();
  const credentials = { server: `https://127.0.0.1:${ports.api}`, ca: tls.cert, token: tokens.machinery };
  writeSettings(directory, tokens, { credentials, tls });
  launch(apiServer(programs, ports, 'Hostname'));

  const settings = guestSettings({ credentials, apiPort: ports.api, registryPort });
  launch(emulator(system.kernel, await writeDisk(directory, { system, kubelet, settings })));

  const api = connect(credentials);
  await apiServerReady(supervisor, api.request);
  const machineryKubeconfig = writeKubeconfig(directory, 'machinery', credentials);
  launch(controllerManager(programs, machineryKubeconfig));
  launch(scheduler(programs, machineryKubeconfig));
  await runFirstPod(supervisor, api.request);
  api.close();

  const kubeconfig = writeKubeconfig(directory, 'admin', { ...credentials, token: tokens.admin });
  return { kubeconfig, kubectl: writeKubectlWrapper(directory, programs.kubectl, kubeconfig), credentials };
}

/** Runs a pod and reads its log, which tests the kubelet, the registry, the runtime and the connection to the guest. */
async function runFirstPod(supervisor: Supervisor, request: Request): Promise<void> {
  const containers = [{ name: 'first', image: imageNamed('app:1'), command: ['echo', 'hello'] }];
  const spec = { nodeName: NODE_NAME, restartPolicy: 'Never', automountServiceAccountToken: false, containers };
  const waitForGuest = (goal: string, check: () => Promise<boolean>) =>
    waitFor(supervisor, 'guest', goal, check, GUEST_PATIENCE_MS);

  await waitForGuest('register its node', async () => {
    return (await request('GET', `/api/v1/nodes/${NODE_NAME}`)).status === 200;
  });
  await waitFor(supervisor, 'kube-apiserver', 'admit a pod', async () => {
    return (await request('POST', PODS, { metadata: { name: 'first' }, spec })).status === 201;
  });
  await waitForGuest('run a pod', async () => {
    return (await request<V1Pod>('GET', `${PODS}/first`)).body.status?.phase === 'Succeeded';
  });
  await waitForGuest('serve a log', async () => (await request('GET', `${PODS}/first/log`)).body === 'hello\n');
  await request('DELETE', `${PODS}/first`);
}
