// `npm run demo`: ships the example app to two sandboxes in waves, with the commands that a user would type.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { delimiter, dirname, join } from 'node:path';
import { startSandbox } from './sandbox/index.ts';
import { locatePrograms } from './sandbox/programs/locate.ts';
import { ROOT } from './support/cli.ts';
import { folderWith } from './support/files.ts';
import { mergeKubeconfigs } from './support/kubeconfigs.ts';

const PROJECT = `releases:
  shop: { namespace: shop, filenames: [${JSON.stringify(join(ROOT, 'templates'))}], createNamespace: true, clusterWide: true }
clusters:
  eu: { context: eu }
  us: { context: us }
environments:
  production: { waves: [[eu], [us]], soak: 2s, check: [sh, error-rate], rollbackOnFailure: true }
`;
/** It stands for a query to a monitoring system, and finds errors while a bad version is deployed. */
const ERROR_RATE = `if kubectl --context "$DAVIT_CONTEXT" --namespace shop get deployment web --output yaml | grep -q ':bad'; then
  echo "12% of the requests in $DAVIT_CLUSTER fail"
  exit 1
fi
`;

console.log('Starting two sandboxes: real Kubernetes control planes, with simulated nodes.');
const [eu, us] = await Promise.all([startSandbox(), startSandbox()]);
const { kubectl } = await locatePrograms({ env: process.env });
const folder = folderWith({ 'davit.yaml': PROJECT, 'error-rate': ERROR_RATE });
const env = {
  ...process.env,
  PATH: `${dirname(kubectl)}${delimiter}${process.env.PATH}`,
  KUBECACHEDIR: folderWith({}),
  KUBECONFIG: mergeKubeconfigs([
    { name: 'eu', ...eu },
    { name: 'us', ...us },
  ]),
};

async function davit(args: string, expectedCode = 0): Promise<void> {
  console.log(`\n$ davit ${args}`);
  const [code] = await once(
    spawn(join(ROOT, 'exe/davit'), args.split(' '), { cwd: folder, env, stdio: 'inherit' }),
    'exit',
  );
  if (code !== expectedCode) throw new Error(`davit exited with code ${code}`);
}

try {
  console.log(`\n$ cat davit.yaml\n${PROJECT}\nA good version goes through both waves.`);
  await davit('deploy --env production --current-sha good --yes');
  console.log('\nA bad version fails the check of the first wave. It is taken back, and never reaches the second.');
  await davit('deploy --env production --current-sha bad --yes', 1);
  await davit('status --env production');
} finally {
  await Promise.all([eu.stop(), us.stop()]);
}
console.log('\nThe sandboxes have stopped. `npm run sandbox` keeps one up for your own experiments.');
