import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { startFaultProxy, type Intercept } from '../sandbox/proxy.ts';
import { sharedSandbox } from '../sandbox/shared.ts';
import { davit, start, type Result } from './cli.ts';
import { folderWith } from './files.ts';
import { binding, namespace as namespaceObject, object, storageClass } from './objects.ts';

const CLUSTER_SCOPED = [
  'Namespace',
  'CustomResourceDefinition',
  'ClusterRole',
  'Node',
  'APIService',
  'PriorityClass',
  'StorageClass',
  'ValidatingWebhookConfiguration',
];
let count = 0;

export const asYaml = (objects) => objects.map((item) => `---\n${JSON.stringify(item)}\n`).join('');

/** `-f`, and a folder whose `app.yaml` has these objects on lines 2, 4, 6 and so on. */
export const inputOf = (objects) => ['-f', folderWith({ 'app.yaml': asYaml(objects) })];

export type Stage = Awaited<ReturnType<typeof newStage>>;

/** A namespace of the sandbox for one spec, with ways to deploy to it and to look at it that bypass davit. */
export async function newStage({ createNamespace = true } = {}) {
  const sandbox = await sharedSandbox();
  const namespace = `spec-${++count}`;

  /** Objects are addressed by their manifests. */
  const pathOf = ({ apiVersion, kind, metadata }, name = `/${metadata.name}`) => {
    const scope = CLUSTER_SCOPED.includes(kind) ? '' : `/namespaces/${metadata.namespace ?? namespace}`;
    const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;
    return `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}${scope}/${plural}${name}`;
  };
  const send = async (method, path, body?) => {
    const response = await sandbox.request(method, path, body);
    expect(response.status, JSON.stringify(response.body)).to.be.below(300);
    return response.body;
  };
  const run = (command, objects, flags) => stage.davit(command, [...inputOf(objects), ...flags]);

  const stage = {
    sandbox,
    namespace,
    /** An API group for this spec's CRDs. */
    group: `${namespace}.example.com`,
    kubeconfig: sandbox.kubeconfig,
    deploy: (objects, ...flags) => run('deploy', objects, flags),
    prune: (objects, ...flags) => run('prune', objects, flags),
    retire: (objects, ...flags) => run('retire', objects, flags),
    /** Runs a command that takes the namespace and the context, with whatever else it is given. */
    davit: (command, flags, env = {}) =>
      davit([command, namespace, 'sandbox', ...flags], { env: { KUBECONFIG: stage.kubeconfig, ...env } }),
    plan: (objects, ...flags) => run('plan', objects, flags),
    /** Plans, expects success without a write, and gives the plan. */
    async planned(objects, ...flags) {
      let result;
      expect(await stage.writesDuring(async () => exited(0, (result = await stage.plan(objects, ...flags))))).to.eql(
        [],
      );
      return result.stdout;
    },
    /** Deploys, expects success, and gives the output. */
    deployed: async (objects, ...flags) => exited(0, await stage.deploy(objects, ...flags)),
    kubectl: async (args, objects = []) => {
      const all = ['--kubeconfig', sandbox.kubeconfig, '--namespace', namespace, ...args.split(' ')];
      exited(0, await start(sandbox.kubectl, all, { stdin: asYaml(objects) }));
    },

    pathOf,
    get: (manifest) => send('GET', pathOf(manifest)),
    uid: async (manifest) => (await stage.get(manifest)).metadata.uid,
    exists: async (manifest) => (await sandbox.request('GET', pathOf(manifest))).status === 200,
    list: async (apiVersion, kind) => (await send('GET', pathOf({ apiVersion, kind, metadata: {} }, ''))).items,
    create: (manifest) => send('POST', pathOf(manifest, ''), manifest),
    patch: (manifest, patch, subresource = '') =>
      send('PATCH', `${pathOf(manifest)}${subresource}?fieldManager=someone`, patch),
    delete: (manifest) => send('DELETE', pathOf(manifest)),
    /** Those of the objects that exist, as `Kind/name`. */
    async survivors(manifests) {
      const present = await Promise.all(manifests.map(stage.exists));
      return manifests.filter((_, index) => present[index]).map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    },
    /** From here on, davit runs as a user who has only this ClusterRole in the namespace. */
    async signInWith(role) {
      await stage.create(binding('deployer', 'ClusterRole', role));
      stage.kubeconfig = sandbox.kubeconfigFor({ user: 'deployer' });
    },
    /** Runs `action` with davit behind a proxy that injects faults. */
    async through(intercept: Intercept, action) {
      const proxy = await startFaultProxy(sandbox, intercept);
      stage.kubeconfig = sandbox.kubeconfigFor({ server: proxy.server });
      try {
        return await action();
      } finally {
        stage.kubeconfig = sandbox.kubeconfig;
        await proxy.stop();
      }
    },
    /** Rather than wait for 20 s, turns back the server's stamp on the lock. It ignores a change of that alone. */
    async ageLock(release = 'default') {
      const record = await stage.record(release);
      const managedFields = record.metadata.managedFields.map((entry) => ({ ...entry, time: '2020-01-01T00:00:00Z' }));
      await stage.patch(record, { metadata: { managedFields, labels: { aged: record.metadata.resourceVersion } } });
    },
    record: (release = 'default') => stage.get(object('v1', 'ConfigMap', `davit.${release}`)),
    recordedKinds: async () => JSON.parse((await stage.record()).data.scopes).map(({ kind }) => kind),

    /** The requests that davit makes during `action`. */
    async requestsDuring(action) {
      const before = (await sandbox.auditLog()).length;
      await action();
      return (await sandbox.auditLog()).slice(before).filter(({ userAgent }) => userAgent === 'davit');
    },
    async writesDuring(action) {
      const isWrite = ({ verb, dryRun, uri }) =>
        !dryRun && !uri.includes('selfsubjectreviews') && !['get', 'list', 'watch'].includes(verb);
      return (await stage.requestsDuring(action))
        .filter(isWrite)
        .map(({ verb, uri }) => `${verb} ${uri.split('?')[0].split('/').slice(-2).join('/')}`);
    },
    /** Expects a deploy to exit with 1 before any write, and gives the output. */
    async refused(objects, ...flags) {
      let output = '';
      expect(await stage.writesDuring(async () => (output = exited(1, await stage.deploy(objects, ...flags))))).to.eql(
        [],
      );
      return output;
    },
  };

  if (count === 1) await stage.create(storageClass('on-first-use', 'WaitForFirstConsumer'));
  if (createNamespace) {
    await stage.create(namespaceObject(namespace));
    await eventually(() => stage.get(object('v1', 'ServiceAccount', 'default')));
  }
  return stage;
}

/** Expects this exit code, and gives what was printed to stderr. */
export function exited(code: number, result: Result): string {
  expect(result.code, `exit code, after:\n${result.stderr}`).to.equal(code);
  return result.stderr;
}

/** Gives each spec of the enclosing `describe` a stage of its own. */
export function eachOnNewStage(receive: (stage: Stage) => void): void {
  // The first use may have to install Kubernetes.
  before(function () {
    this.timeout(600_000);
    return sharedSandbox();
  });
  beforeEach(async () => receive(await newStage()));
}
