import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { ClusterError } from '../../lib/errors.ts';
import { Client } from '../../lib/kube/client.ts';
import { endpointOf } from '../../lib/kube/config/kubeconfig.ts';
import { Transport } from '../../lib/kube/http/transport.ts';
import { coreApi } from '../../lib/resource/identity.ts';
import { referenceTo } from '../../lib/resource/resource.ts';
import { startFaultProxy, type Intercept } from '../sandbox/proxy.ts';
import { configMap } from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('a server that throttles', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const cleanups: (() => unknown)[] = [];
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });

  const THROTTLED = { status: 429, body: 'Too many requests, please try again later.' };
  const namesUpTo = (count) => Array.from({ length: count }, (_, index) => `map-${index}`);
  const target = (name, kind: 'ConfigMap' | 'Secret' = 'ConfigMap') =>
    referenceTo(coreApi(kind), stage.namespace, name);
  const write = (client, name, options = {}) => client.apply(target(name), configMap(name), options);

  async function behind(intercept: Intercept, options = {}) {
    const { server, stop } = await startFaultProxy(stage.sandbox, intercept);
    const transport = new Transport(endpointOf('sandbox', stage.sandbox.kubeconfigFor({ server })), () => {}, options);
    cleanups.push(stop, () => transport.close());
    return new Client(transport);
  }

  /** A cluster whose concurrency has just fallen to 1, and the names of the objects that it asks about from then on. */
  async function throttled(intercept: Intercept = () => undefined, options = {}) {
    const names: string[] = [];
    let requests = 0;
    const client = await behind((request) => {
      if (++requests <= 2) return requests === 1 ? THROTTLED : undefined;
      names.push(request.path.replace(/\?.*/, '').split('/').at(-1)!);
      return intercept(request);
    }, options);
    await client.get(target('absent'));
    return { client, names };
  }

  /** Holds each request back for a moment, and keeps count of how many there are at once. */
  function counting() {
    const load = { now: 0, most: 0 };
    const occupy = async () => {
      load.most = Math.max(load.most, ++load.now);
      await sleep(20);
      load.now--;
      return undefined;
    };
    return { load, occupy };
  }

  it('slows a deploy, a plan and a prune down to its share, and rejects few requests', async () => {
    const { load, occupy } = counting();
    let rejections = 0;
    const twoSeats: Intercept = () => (load.now < 2 ? occupy() : (rejections++, THROTTLED));
    const maps = namesUpTo(60).map((name) => configMap(name));
    await stage.through(twoSeats, async () => {
      exited(0, await stage.plan(maps));
      await stage.deployed(maps);
      exited(0, await stage.davit('prune', ['--all']));
    });
    expect(await stage.survivors(maps)).to.eql([]);
    // The first burst of each command is rejected once, and little else is.
    expect(rejections).to.be.within(1, 5 * maps.length);
  });

  it('gets more requests at once again when the 429s stop', async () => {
    const { load, occupy } = counting();
    const { client } = await throttled(occupy);
    await Promise.all(namesUpTo(150).map((name) => client.get(target(name))));
    expect(load.most).to.be.within(5, 50);
  });

  for (const message of ['storage is (re)initializing', 'Secrets are unavailable']) {
    it(`does not slow other kinds for long when one answers "${message}"`, async () => {
      const { load, occupy } = counting();
      const refusal = { status: 429, body: { message } };
      const client = await behind(({ path }) => (path.includes('/secrets/') ? refusal : occupy()));
      for (const name of namesUpTo(10)) client.get(target(name, 'Secret')).catch(() => {});
      await Promise.all(namesUpTo(150).map((name) => client.get(target(name))));
      load.most = 0;
      await Promise.all(namesUpTo(20).map((name) => client.get(target(name))));
      expect(load.most).to.be.at.least(5);
    });
  }

  it("gets the lock's requests ahead of queued writes", async () => {
    const { client, names } = await throttled();
    await Promise.all([...namesUpTo(10), 'davit.default'].map((name) => write(client, name)));
    expect(names.slice(0, 2)).to.have.members(['map-0', 'davit.default']);
  });

  it('gets no write that the fence refuses after its time in the queue', async () => {
    const { client, names } = await throttled();
    client.fence = async () => {
      if (names.length > 0) throw new ClusterError('The lock is lost.');
    };
    await Promise.allSettled([write(client, 'first'), write(client, 'second')]);
    expect(names).to.eql(['first']);
  });

  it('gets the requests that other requests wait for, even at a concurrency of 1', async () => {
    const faults = ['reset' as const];
    const { client, names } = await throttled(({ method }) => (method === 'PATCH' ? faults.pop() : undefined));
    let renewal;
    client.fence = () => (renewal ??= client.get(target('davit.default')));
    await write(client, 'job', { findLanded: () => client.get(target('history')) });
    expect(names).to.eql(['davit.default', 'job', 'history', 'job']);
  });

  it('does not count time in the queue against the retry deadline', async () => {
    const faults = [{ status: 503 }, { status: 503 }];
    const intercept: Intercept = ({ path }) => (path.includes('/slow') ? sleep(1200, undefined) : faults.pop());
    const { client, names } = await throttled(intercept, { patienceSeconds: 1 });
    await Promise.all([write(client, 'unlucky'), write(client, 'slow')]);
    expect(names).to.eql(['unlucky', 'slow', 'unlucky', 'unlucky']);
  });

  it('gets no queued write once the run is stopped, but does get the tidying up', async () => {
    const stop = new AbortController();
    const { client, names } = await throttled(
      () => {
        stop.abort(new Error('stopped'));
        return undefined;
      },
      { signal: stop.signal },
    );
    const results = await Promise.allSettled(namesUpTo(3).map((name) => write(client, name)));
    await write(client, 'tidy');
    expect(results.map(({ status }) => status)).to.eql(['fulfilled', 'rejected', 'rejected']);
    expect(names).to.eql(['map-0', 'tidy']);
  });

  it('fails the whole queue when it answers nothing but 429', async () => {
    const { client, names } = await throttled(() => sleep(100, THROTTLED), { patienceSeconds: 0.5 });
    const failures = await Promise.all(namesUpTo(50).map((name) => write(client, name).catch(String)));
    for (const failure of failures) expect(failure).to.include('status 429');
    expect(names.length).to.be.below(25);
  });
});
