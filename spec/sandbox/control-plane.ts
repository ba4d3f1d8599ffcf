import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Credentials } from './api.ts';
import { auditPolicy } from './audit.ts';
import { type Tls, tokenFile, type Tokens } from './credentials.ts';
import type { Programs } from './programs/locate.ts';
import type { Command } from './supervisor.ts';

// Relative to the sandbox's folder, where every program runs.
const CERT = 'tls.crt';
const KEY = 'tls.key';
const TOKENS = 'tokens.csv';
const AUDIT_POLICY = 'audit-policy.json';
const KUBELET_SETTINGS = 'kubelet.json';
export const AUDIT_LOG = 'audit.jsonl';

export type KubeletSettings = { credentials: Credentials; tls: Tls };

export function writeSettings(directory: string, tokens: Tokens, { credentials, tls }: KubeletSettings): void {
  const files = {
    [CERT]: tls.cert,
    [KEY]: tls.key,
    [TOKENS]: tokenFile(tokens),
    [AUDIT_POLICY]: JSON.stringify(auditPolicy),
    [AUDIT_LOG]: '',
    [KUBELET_SETTINGS]: JSON.stringify({ credentials, tls }),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content, { mode: 0o600 });
}

export function etcd(programs: Programs, ports: { etcd: number; etcdPeer: number }): Command {
  const clientUrl = `http://127.0.0.1:${ports.etcd}`;
  const peerUrl = `http://127.0.0.1:${ports.etcdPeer}`;
  return {
    name: 'etcd',
    program: programs.etcd,
    args: [
      '--data-dir=etcd',
      '--unsafe-no-fsync',
      `--listen-client-urls=${clientUrl}`,
      `--advertise-client-urls=${clientUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      // Even a single member waits for an election, which takes a second by default.
      '--heartbeat-interval=20',
      '--election-timeout=100',
    ],
    // etcd 3.4 refuses to start on Arm without it.
    env: process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {},
  };
}

export function apiServer(
  programs: Programs,
  ports: { etcd: number; api: number },
  kubeletAddressType: 'InternalIP' | 'Hostname' = 'InternalIP',
): Command {
  return {
    name: 'kube-apiserver',
    program: programs['kube-apiserver'],
    args: [
      `--etcd-servers=http://127.0.0.1:${ports.etcd}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      `--secure-port=${ports.api}`,
      // Endpoints may not hold a loopback address.
      '--endpoint-reconciler-type=none',
      '--cert-dir=certificates',
      `--tls-cert-file=${CERT}`,
      `--tls-private-key-file=${KEY}`,
      `--service-account-key-file=${KEY}`,
      `--service-account-signing-key-file=${KEY}`,
      '--service-account-issuer=https://kubernetes.default.svc',
      `--token-auth-file=${TOKENS}`,
      // This also lets the sandbox's own certificate authenticate, as the user davit-sandbox.
      `--client-ca-file=${CERT}`,
      '--authorization-mode=RBAC',
      '--allow-privileged',
      `--kubelet-preferred-address-types=${kubeletAddressType}`,
      // Only the node lifecycle controller would remove the taint.
      '--disable-admission-plugins=TaintNodesByCondition',
      // Keeps calls to a webhook's Service on this machine.
      '--service-cluster-ip-range=127.77.0.0/16',
      `--audit-policy-file=${AUDIT_POLICY}`,
      `--audit-log-path=${AUDIT_LOG}`,
      '--audit-log-mode=blocking',
      // In megabytes. It is large because the audit log reader can't follow a rotation.
      '--audit-log-maxsize=1000000',
    ],
  };
}

export function controllerManager(programs: Programs, kubeconfig: string): Command {
  return {
    name: 'kube-controller-manager',
    program: programs['kube-controller-manager'],
    args: [
      ...clientFlags(kubeconfig),
      // The simulated nodes send no heartbeats.
      '--controllers=*,-node-lifecycle-controller',
      `--root-ca-file=${CERT}`,
      `--service-account-private-key-file=${KEY}`,
      // The default is created under /usr/libexec.
      '--flex-volume-plugin-dir=volume-plugins',
    ],
  };
}

export function scheduler(programs: Programs, kubeconfig: string): Command {
  return { name: 'kube-scheduler', program: programs['kube-scheduler'], args: clientFlags(kubeconfig) };
}

export function kubelet(): Command {
  const args = [join(import.meta.dirname, 'kubelet/main.ts'), KUBELET_SETTINGS];
  return { name: 'kubelet', program: process.execPath, args };
}

function clientFlags(kubeconfig: string): string[] {
  return [
    `--kubeconfig=${kubeconfig}`,
    '--secure-port=0',
    '--leader-elect=false',
    '--kube-api-qps=500',
    '--kube-api-burst=1000',
  ];
}
