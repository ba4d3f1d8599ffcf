import { startSandbox } from './index.ts';
import { shellQuote } from './kubectl.ts';

const sandbox = await startSandbox();
const keepAlive = setInterval(() => {}, 60_000);
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => {
    clearInterval(keepAlive);
    void sandbox.stop();
  });
}

const { body } = await sandbox.request<{ gitVersion: string }>('GET', '/version');
console.log(`Kubernetes ${body.gitVersion} is up at ${sandbox.server}.
The control plane is real. The nodes are simulated: pods report statuses and logs, but no container runs.

In another terminal:

  export KUBECONFIG=${shellQuote(sandbox.kubeconfig)}
  alias kubectl=${shellQuote(sandbox.kubectl)}
  kubectl create namespace demo
  exe/davit deploy demo ${sandbox.context} -f templates --cluster-wide

Ctrl-C stops the sandbox and deletes everything in it.`);
