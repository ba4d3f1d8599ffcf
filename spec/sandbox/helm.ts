import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shellQuote } from './kubectl.ts';

/** Wraps Helm in a clean environment, since variables such as `$HELM_KUBEAPISERVER` would override the kubeconfig. */
export function writeHelmWrapper(directory: string, helm: string, kubeconfig: string): string {
  const path = join(directory, 'bin', 'helm');
  // Helm's cache, config and data folders all default to places under $HOME.
  const home = join(directory, 'helm-home');
  const script = `#!/bin/sh
exec env -i PATH="$PATH" HOME=${shellQuote(home)} KUBECONFIG=${shellQuote(kubeconfig)} ${shellQuote(helm)} "$@"
`;
  writeFileSync(path, script, { mode: 0o755 });
  return path;
}
