import type { Request } from '../api.ts';

const NODE_NAMES = ['node-1', 'node-2', 'node-3'];
const CAPACITY = { pods: '2500', cpu: '2500', memory: '10Ti', 'ephemeral-storage': '100Ti' };

export async function registerNodes(request: Request, port: number): Promise<void> {
  const { body: version } = await request<{ gitVersion: string }>('GET', '/version');
  for (const name of NODE_NAMES) {
    const { status, body } = await request('POST', '/api/v1/nodes', {
      metadata: {
        name,
        labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': 'amd64' },
      },
      status: {
        capacity: CAPACITY,
        allocatable: CAPACITY,
        addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
        daemonEndpoints: { kubeletEndpoint: { Port: port } },
        conditions: [{ type: 'Ready', status: 'True', reason: 'KubeletReady', message: 'This node is simulated.' }],
        nodeInfo: { kubeletVersion: version.gitVersion, operatingSystem: 'linux', architecture: 'amd64' },
      },
    });
    if (status !== 201) throw new Error(`Could not register ${name}: ${JSON.stringify(body)}`);
  }
}
