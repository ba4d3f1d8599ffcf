import { join } from 'node:path';
import { connect, type Request } from './api.ts';
import { type AuditEntry, auditReader } from './audit.ts';
import { apiServer, AUDIT_LOG, controllerManager, etcd, kubelet, scheduler, writeSettings } from './control-plane.ts';
import { CONTEXT, makeCertificate, makeTokens, type Tls, writeKubeconfig } from './credentials.ts';
import { writeHelmWrapper } from './helm.ts';
import { writeKubectlWrapper } from './kubectl.ts';
import { freePorts } from './loopback.ts';
import { locatePrograms, locateTool, type Programs } from './programs/locate.ts';
import { apiServerReady, clusterReady } from './readiness.ts';
import { startSupervisor, type Supervisor } from './supervisor.ts';

export type Sandbox = {
  kubeconfig: string;
  context: typeof CONTEXT;
  server: string;
  directory: string;
  kubectl: string;
  /** Returns the path of a Helm executable for this cluster. The first call may have to install it. */
  helm: () => Promise<string>;
  tls: Tls;
  kubeconfigFor: (options: { user?: 'admin' | 'deployer'; server?: string }) => string;
  /** Sends a request with full permissions. It does not appear in the audit log. */
  request: Request;
  auditLog: () => Promise<AuditEntry[]>;
  /** Kills the API server, and resolves when a new one is ready. Not for the shared sandbox. */
  restartApiServer: () => Promise<void>;
  stop: () => Promise<void>;
};

const START_ATTEMPTS = 3;

export async function startSandbox(options: { version?: string } = {}): Promise<Sandbox> {
  const programs = await locatePrograms({ version: options.version, env: process.env });
  for (let attempt = 1; ; attempt++) {
    const supervisor = await startSupervisor();
    try {
      return await startCluster(supervisor, programs);
    } catch (error) {
      await supervisor.stop();
      // Another process can take a free port before our program binds it.
      if (attempt === START_ATTEMPTS || !String(error).includes('address already in use')) throw error;
    }
  }
}

async function startCluster(supervisor: Supervisor, programs: Programs): Promise<Sandbox> {
  const { directory, launch, failure } = supervisor;
  const ports = await freePorts();
  launch(etcd(programs, ports));

  const server = `https://127.0.0.1:${ports.api}`;
  const tls = await makeCertificate();
  const tokens = makeTokens();
  const credentials = { server, ca: tls.cert, token: tokens.machinery };
  const api = connect(credentials);
  writeSettings(directory, tokens, { credentials, tls });
  launch(apiServer(programs, ports));
  await apiServerReady(supervisor, api.request);

  const machineryKubeconfig = writeKubeconfig(directory, 'machinery', credentials);
  launch(controllerManager(programs, machineryKubeconfig));
  launch(scheduler(programs, machineryKubeconfig));
  launch(kubelet());
  await clusterReady(supervisor, api.request);
  // Otherwise the only sign of a crashed program would be specs that time out.
  failure.addEventListener('abort', () => console.error((failure.reason as Error).message));

  const kubeconfigFor: Sandbox['kubeconfigFor'] = ({ user = 'admin', server: address = server }) =>
    writeKubeconfig(directory, user, { server: address, ca: tls.cert, token: tokens[user] });
  const kubeconfig = kubeconfigFor({});
  let helm: Promise<string> | undefined;

  return {
    kubeconfig,
    context: CONTEXT,
    server,
    directory,
    kubectl: writeKubectlWrapper(directory, programs.kubectl, kubeconfig),
    helm: () =>
      (helm ??= locateTool('helm', { env: process.env }).then((path) => writeHelmWrapper(directory, path, kubeconfig))),
    tls,
    kubeconfigFor,
    request: api.request,
    auditLog: auditReader(join(directory, AUDIT_LOG)),
    async restartApiServer() {
      const command = apiServer(programs, ports);
      await supervisor.kill(command.name);
      launch(command);
      await apiServerReady(supervisor, api.request);
    },
    async stop() {
      api.close();
      await supervisor.stop();
    },
  };
}
