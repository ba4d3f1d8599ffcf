// `npm run demo`: deploys two versions of the example app to a sandbox, with the commands that a user would type.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { startSandbox } from './sandbox/index.ts';

const root = fileURLToPath(new URL('..', import.meta.url));

console.log('Starting a sandbox: a real Kubernetes control plane, with simulated nodes.');
const sandbox = await startSandbox();
const programs = { kubectl: sandbox.kubectl, 'exe/davit': 'exe/davit' };

async function run(program: keyof typeof programs, args: string): Promise<void> {
  console.log(`\n$ ${program} ${args}`);
  const env = { ...process.env, KUBECONFIG: sandbox.kubeconfig };
  const [code] = await once(spawn(programs[program], args.split(' '), { cwd: root, env, stdio: 'inherit' }), 'exit');
  if (code !== 0) throw new Error(`${program} exited with code ${code}`);
}

try {
  const deploy = 'deploy shop sandbox -f templates --cluster-wide';
  const list = 'get deployments,poddisruptionbudgets,promotions --namespace shop';
  await run('kubectl', 'create namespace shop');
  await run('exe/davit', `${deploy} --current-sha v1`);
  await run('kubectl', list);

  console.log('\nThe second version has a new image, and drops the budget and the promotion.');
  await run('exe/davit', `${deploy} --current-sha v2 --bindings disruption_budget=false,promotion=false`);
  await run('kubectl', list);
} finally {
  await sandbox.stop();
}
console.log('\nThe sandbox has stopped. `npm run sandbox` keeps one up for your own experiments.');
