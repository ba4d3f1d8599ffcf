import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Wraps kubectl so that it never uses ~/.kube or an inherited $KUBECONFIG, which could point to a real cluster. */
export function writeKubectlWrapper(directory: string, kubectl: string, kubeconfig: string): string {
  const path = join(directory, 'bin', 'kubectl');
  const script = `#!/bin/sh
case "$KUBECONFIG" in ${shellQuote(directory)}/*) ;; *) KUBECONFIG=${shellQuote(kubeconfig)} ;; esac
export KUBECONFIG KUBERC=off KUBECACHEDIR=${shellQuote(join(directory, 'kubectl-cache'))}
exec ${shellQuote(kubectl)} "$@"
`;
  mkdirSync(join(directory, 'bin'));
  writeFileSync(path, script, { mode: 0o755 });
  return path;
}

export function shellQuote(word: string): string {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
