import { readKubeconfig } from '../kube/config/kubeconfig.ts';

/** Returns the names of the kubeconfig's contexts. It only reads the files, and runs no login plugin. */
export function contextNames(): string[] {
  const contexts = readKubeconfig().entries.filter(({ section }) => section === 'context');
  return [...new Set(contexts.map(({ name }) => name))];
}
