// The part of main.ts that runs in the new network namespace: it starts the cluster, runs the command, and cleans up.
import { execFileSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { delimiter, dirname } from 'node:path';
import { startSupervisor } from '../sandbox/supervisor.ts';
import { runInForeground } from './child.ts';
import { startCluster } from './cluster.ts';
import { locateParts } from './parts.ts';

// In a new network namespace, even loopback has no address.
if (Object.keys(networkInterfaces()).length > 0) {
  throw new Error('The real node starts only in a new network namespace. Use `npm run real-node`.');
}
execFileSync('ip', ['link', 'set', 'lo', 'up']);

const parts = await locateParts();
const supervisor = await startSupervisor();
try {
  console.error('Starting a control plane and an emulated node.');
  const { kubeconfig, kubectl, credentials } = await startCluster(supervisor, parts);
  console.error(`The node is ready after ${Math.round(process.uptime())} s. Its logs are in ${supervisor.directory}.`);

  // Otherwise a crashed component would show only as one test after another timing out.
  supervisor.failure.addEventListener('abort', () => {
    console.error((supervisor.failure.reason as Error).message);
    process.exit(1);
  });
  process.exitCode = await runInForeground(process.argv.slice(2), {
    KUBECONFIG: kubeconfig,
    PATH: dirname(kubectl) + delimiter + process.env.PATH,
    // The supervisor deletes its folder, and with it the temporary files of a command that was killed.
    TMPDIR: supervisor.directory,
    DAVIT_REAL_NODE: JSON.stringify({ kubeconfig, credentials }),
  });
} finally {
  await supervisor.stop();
}
// The registry holds some requests open indefinitely.
process.exit();
