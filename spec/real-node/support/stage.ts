import { randomBytes } from 'node:crypto';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { connect } from '../../sandbox/api.ts';
import { CONTEXT } from '../../sandbox/credentials.ts';
import { ROOT, start } from '../../support/cli.ts';
import { namespace as namespaceObject, object } from '../../support/objects.ts';
import { exited, inputOf } from '../../support/stage.ts';
import { endingWithParent } from '../child.ts';

// npm runs scripts in the project's root, but a relative $DAVIT is relative to where npm was called.
const DAVIT = process.env.DAVIT ? resolve(process.env.INIT_CWD ?? '', process.env.DAVIT) : `${ROOT}exe/davit`;
const PATIENCE_MS = 180_000;

export type Stage = Awaited<ReturnType<typeof newStage>>;

/** Gives each case of the enclosing `describe` a namespace of its own, and deletes it afterwards to free the node. */
export function eachOnNewStage(receive: (stage: Stage) => void): void {
  let stage: Stage | undefined;
  beforeEach(async () => receive((stage = await newStage())));
  afterEach(() => stage?.close());
}

/** Retries `assertion` until it stops throwing. It polls slowly, because the guest needs the processor. */
async function inTime<T>(assertion: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await assertion();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(250);
    }
  }
}

async function newStage() {
  if (!process.env.DAVIT_REAL_NODE) throw new Error('These cases need the real node. Use `npm run test:real-node`.');
  const { kubeconfig, credentials } = JSON.parse(process.env.DAVIT_REAL_NODE);
  const api = connect(credentials);
  const namespace = `case-${randomBytes(4).toString('hex')}`;
  const runs: ReturnType<typeof start>[] = [];

  const pathOf = ({ apiVersion, kind, metadata }, name = `/${metadata.name}`) =>
    `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}/namespaces/${namespace}/${kind.toLowerCase()}s${name}`;
  async function send(method, path, body?) {
    const response = await api.request(method, path, body);
    expect(response.status, JSON.stringify(response.body)).to.be.below(300);
    return response.body;
  }

  const stage = {
    /** Runs a command that takes the namespace and the context. */
    davit(command, ...flags) {
      const args = endingWithParent([DAVIT, command, namespace, CONTEXT, ...flags]);
      const run = start('setpriv', args, { env: { KUBECONFIG: kubeconfig } });
      runs.push(run);
      return run;
    },
    deploy: (objects, ...flags) => stage.davit('deploy', ...inputOf(objects), ...flags),
    // Each of these three deploys, expects its exit code, and returns the output.
    deployed: async (objects, ...flags) => exited(0, await stage.deploy(objects, ...flags)),
    failed: async (objects, ...flags) => exited(1, await stage.deploy(objects, ...flags)),
    timedOut: async (objects, ...flags) => exited(70, await stage.deploy(objects, ...flags)),
    /** For a cause that may end a run as a failure or as a timeout. */
    async unsuccessful(objects, ...flags) {
      const { code, stderr } = await stage.deploy(objects, ...flags);
      expect(code, `exit code, after:\n${stderr}`).to.be.oneOf([1, 70]);
      return stderr;
    },

    get: (manifest) => send('GET', pathOf(manifest)),
    exists: async (manifest) => (await api.request('GET', pathOf(manifest))).status === 200,
    create: (manifest) => send('POST', pathOf(manifest, ''), manifest),
    delete: (manifest) => send('DELETE', pathOf(manifest)),
    logOf: (pod) => send('GET', `${pathOf(pod)}/log`),

    /** Returns the pods of an object from workloads.ts, including terminating ones. */
    async podsOf({ metadata }) {
      const { items } = await send('GET', `/api/v1/namespaces/${namespace}/pods?labelSelector=app=${metadata.name}`);
      return items.map((pod) => ({ apiVersion: 'v1', kind: 'Pod', ...pod }));
    },
    /** Expects exactly one pod that is not terminating, and returns it. */
    async podOf(manifest) {
      const staying = (await stage.podsOf(manifest)).filter(({ metadata }) => !metadata.deletionTimestamp);
      expect(staying.map(({ metadata }) => metadata.name)).to.have.length(1);
      return staying[0];
    },
    /** Returns the status of that pod's first container. */
    containerOf: async (manifest) => (await stage.podOf(manifest)).status.containerStatuses[0],
    /** Waits until that status passes the test. */
    untilContainer: (manifest, test) =>
      inTime(async () => void expect(await stage.containerOf(manifest)).to.satisfy(test)),
    /** Waits until the namespace has an event with this reason. */
    untilEvent: (reason) =>
      inTime(async () => {
        const { items } = await send('GET', `/api/v1/namespaces/${namespace}/events`);
        expect(items.map((event) => event.reason)).to.include(reason);
      }),

    async close() {
      for (const run of runs) run.kill('SIGKILL');
      await api.request('DELETE', `/api/v1/namespaces/${namespace}`);
      api.close();
    },
  };

  await send('POST', '/api/v1/namespaces', namespaceObject(namespace));
  await inTime(() => stage.get(object('v1', 'ServiceAccount', 'default')));
  return stage;
}
