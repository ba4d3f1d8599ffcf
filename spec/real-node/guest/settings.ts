import type { Credentials } from '../../sandbox/api.ts';
import { imageNamed, REGISTRY_HOST } from '../images.ts';

type Surroundings = { credentials: Credentials; apiPort: number; registryPort: number };

/** The API server finds the kubelet by the node's name, and so reaches the emulator's port on loopback. */
export const NODE_NAME = 'localhost';
export const KUBELET_PORT = 10250;

// QEMU's user-mode network fixes both addresses. The second maps to 127.0.0.1 outside the guest.
export const GUEST_ADDRESS = '10.0.2.15';
const HOST_ADDRESS = '10.0.2.2';

const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  address: GUEST_ADDRESS,
  port: KUBELET_PORT,
  containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
  // The sandbox's API server has no client certificate for kubelets.
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  makeIPTablesUtilChains: false,
  // One case's hanging pull must not hold up the pulls of the others.
  serializeImagePulls: false,
  // No DNS server listens there, but without an address every pod gets a warning event.
  clusterDNS: ['10.0.2.53'],
};

const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${imageNamed('pause:1')}"
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
registry.config_path = "/etc/containerd/registries"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.BinaryName = "/usr/bin/crun"
`;

const POD_NETWORK = {
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [{ type: 'ptp', ipam: { type: 'host-local', subnet: '10.244.0.0/16' } }],
};

/** Returns the guest's configuration files, by path. The kubelet's back-offs and other timings keep their defaults. */
export function guestSettings({ credentials, apiPort, registryPort }: Surroundings): Record<string, string> {
  return {
    'etc/node': `NODE_NAME=${NODE_NAME}\nNODE_ADDRESS=${GUEST_ADDRESS}\n`,
    'etc/passwd': 'root:x:0:0::/:/bin/sh\n',
    'etc/hosts': '127.0.0.1 localhost\n',
    'etc/resolv.conf': '',
    'etc/kubelet.json': JSON.stringify(KUBELET),
    'etc/kubeconfig.json': JSON.stringify(kubeconfig(credentials, apiPort)),
    'etc/containerd/config.toml': CONTAINERD,
    [`etc/containerd/registries/${REGISTRY_HOST}/hosts.toml`]: `server = "http://${HOST_ADDRESS}:${registryPort}"\n[host]\n`,
    'etc/cni/net.d/pods.conflist': JSON.stringify(POD_NETWORK),
  };
}

function kubeconfig({ ca, token }: Credentials, apiPort: number) {
  const cluster = {
    server: `https://${HOST_ADDRESS}:${apiPort}`,
    // The certificate names only loopback.
    'tls-server-name': 'localhost',
    'certificate-authority-data': btoa(ca),
  };
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'guest',
    clusters: [{ name: 'guest', cluster }],
    users: [{ name: 'guest', user: { token } }],
    contexts: [{ name: 'guest', context: { cluster: 'guest', user: 'guest' } }],
  };
}
