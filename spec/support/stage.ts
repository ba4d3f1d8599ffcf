import { expect } from 'chai';
import type { Outcome } from '../../lib/events.ts';
import type { Identity } from '../../lib/resource/identity.ts';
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

/** The flags that a command needs for `reportOf` to read its result. */
export const JSON_OUTPUT = ['--output', 'json'];

export const asYaml = (objects) => objects.map((item) => `---\n${JSON.stringify(item)}\n`).join('');

/** Returns `-f` and a new folder whose `app.yaml` has these objects on lines 2, 4, 6 and so on. */
export const inputOf = (objects) => ['-f', folderWith({ 'app.yaml': asYaml(objects) })];

export type Stage = Awaited<ReturnType<typeof newStage>>;

/** Creates a sandbox namespace for one spec, with helpers that run davit in it and that access it without davit. */
export async function newStage({ createNamespace = true } = {}) {
  const sandbox = await sharedSandbox();
  const namespace = `spec-${++count}`;

  /** Returns the API path of the object that a manifest describes. */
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
    /** Runs `davit COMMAND NAMESPACE CONTEXT` with these flags. */
    davit: (command, flags, env = {}) =>
      davit([command, namespace, 'sandbox', ...flags], { env: { KUBECONFIG: stage.kubeconfig, ...env } }),
    plan: (objects, ...flags) => run('plan', objects, flags),
    /** Plans, expects success without a write, and returns the printed plan. */
    async planned(objects, ...flags) {
      let result;
      expect(await stage.writesDuring(async () => exited(0, (result = await stage.plan(objects, ...flags))))).to.eql(
        [],
      );
      return result.stdout;
    },
    /** Deploys, expects success, and returns stderr. */
    deployed: async (objects, ...flags) => exited(0, await stage.deploy(objects, ...flags)),
    /** Deploys, expects success, and returns the outcome as `reportOf` does. */
    deployReport: async (objects, ...flags) => reportOf(0, await stage.deploy(objects, ...flags, ...JSON_OUTPUT)),
    deployActions: async (objects, ...flags) => (await stage.deployReport(objects, ...flags)).actions,
    deployVerdicts: async (objects, ...flags) => (await stage.deployReport(objects, ...flags)).verdicts,
    deployFates: async (objects, ...flags) => (await stage.deployReport(objects, ...flags)).fates,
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
    /** Returns those of the objects that exist, as `Kind/name`. */
    async survivors(manifests) {
      const present = await Promise.all(manifests.map(stage.exists));
      return manifests.filter((_, index) => present[index]).map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    },
    /** Makes later davit commands run as a user who has only this ClusterRole in the namespace. */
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
    /**
     * Makes the lock stale without waiting 20 s, by backdating the record's managedFields. It also changes a label,
     * because the server ignores an update that changes only those times.
     */
    async ageLock(release = 'default') {
      const record = await stage.record(release);
      const managedFields = record.metadata.managedFields.map((entry) => ({ ...entry, time: '2020-01-01T00:00:00Z' }));
      await stage.patch(record, { metadata: { managedFields, labels: { aged: record.metadata.resourceVersion } } });
    },
    record: (release = 'default') => stage.get(object('v1', 'ConfigMap', `davit.${release}`)),
    recordedKinds: async () => JSON.parse((await stage.record()).data.scopes).map(({ kind }) => kind),

    /** Returns the requests that davit makes during `action`. */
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
    /** Expects a deploy to exit with 1 before any write, and returns stderr. */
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

/** Expects this exit code, and returns stderr. */
export function exited(code: number, result: Result): string {
  expect(result.code, `exit code, after:\n${result.stderr}`).to.equal(code);
  return result.stderr;
}

/**
 * Expects this exit code from a command that ran with `JSON_OUTPUT`, and returns its outcome by `Kind/name`.
 * Use it instead of stderr wherever the wording is not what the spec tests.
 */
export function reportOf(code: number, result: Result) {
  exited(code, result);
  const { outcome }: { outcome?: Outcome } = JSON.parse(result.stdout);
  expect(outcome, `the outcome in:\n${result.stdout}`).to.be.an('object');
  const { objects, removals, rollback } = outcome;
  return {
    /** An action that was planned but not carried out is reported as `not-written`. */
    actions: byName(objects, ({ action, written }) => (written || action === 'none' ? action : 'not-written')),
    verdicts: byName(objects, ({ verdict }) => verdict),
    /** The fates of the leaving objects. */
    fates: byName(removals, ({ fate }) => fate),
    /** Undefined if there was no rollback. */
    rollback: rollback && byName(rollback, ({ fate }) => fate),
  };
}

function byName<Item extends { id: Identity }>(items: readonly Item[], valueOf: (item: Item) => string) {
  const values = Object.fromEntries(items.map((item) => [`${item.id.kind}/${item.id.name}`, valueOf(item)]));
  expect(Object.keys(values), 'distinct values of Kind/name').to.have.length(items.length);
  return values;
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
