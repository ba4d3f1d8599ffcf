import { readFileSync } from 'node:fs';
import type { Sandbox } from '../sandbox/index.ts';

/** A kubeconfig whose context `sandbox` has this cluster and this user. */
export function kubeconfigText(cluster, user = {}): string {
  return JSON.stringify({
    clusters: [{ name: 'sandbox', cluster }],
    users: [{ name: 'someone', user }],
    contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user: 'someone' } }],
  });
}

export function tokenOf(sandbox: Sandbox, user: 'admin' | 'deployer'): string {
  return JSON.parse(readFileSync(sandbox.kubeconfigFor({ user }), 'utf8')).users[0].user.token;
}
