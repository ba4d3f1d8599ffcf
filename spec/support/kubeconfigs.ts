import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith } from './files.ts';

/** Writes one kubeconfig from those of several sandboxes, with a context of each name. */
export function mergeKubeconfigs(clusters: { name: string; kubeconfig: string }[]): string {
  const entries = (list: string) =>
    clusters.map(({ name, kubeconfig }) => ({ ...JSON.parse(readFileSync(kubeconfig, 'utf8'))[list][0], name }));
  const contexts = clusters.map(({ name }) => ({ name, context: { cluster: name, user: name } }));
  const merged = { apiVersion: 'v1', kind: 'Config', clusters: entries('clusters'), users: entries('users'), contexts };
  return join(folderWith({ kubeconfig: JSON.stringify(merged) }), 'kubeconfig');
}
