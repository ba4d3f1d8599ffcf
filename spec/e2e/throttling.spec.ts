import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { ClusterError } from '../../lib/errors.ts';
import { Client } from '../../lib/kube/client.ts';
import { endpointOf } from '../../lib/kube/config/kubeconfig.ts';
import { MAX_CONCURRENCY, MAX_IN_FLIGHT } from '../../lib/kube/http/throttle.ts';
import { Transport } from '../../lib/kube/http/transport.ts';
import { coreApi } from '../../lib/resource/identity.ts';
import { referenceTo } from '../../lib/resource/resource.ts';
import { eventually } from '../sandbox/eventually.ts';
import { startFaultProxy, type Intercept } from '../sandbox/proxy.ts';
import { configMap } from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('the request queue', () => {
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

  async function clientBehind(intercept: Intercept, options = {}) {
    const { server, stop } = await startFaultProxy(stage.sandbox, intercept);
    const transport = new Transport(endpointOf('sandbox', stage.sandbox.kubeconfigFor({ server })), () => {}, options);
    cleanups.push(stop, () => transport.close());
    return new Client(transport);
  }

  /** Returns a client whose concurrency a 429 has just lowered to 1, and the names of the objects that it then requests. */
  async function throttled(intercept: Intercept = () => undefined, options = {}) {
    const names: string[] = [];
    let requests = 0;
    const client = await clientBehind((request) => {
      if (++requests <= 2) return requests === 1 ? THROTTLED : undefined;
      names.push(request.path.replace(/\?.*/, '').split('/').at(-1)!);
      return intercept(request);
    }, options);
    await client.get(target('absent'));
    return { client, names };
  }

  /** Returns a promise that resolves when `open` is called. */
  function gate() {
    const { promise, resolve } = Promise.withResolvers<void>();
    return { promise, open: () => resolve() };
  }

  /** Returns an interceptor that delays each request briefly, and its count of the requests in flight. */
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

  it('bounds the reads, writes, watches and logs of all releases together, without any 429', async () => {
    const { promise: isOpen, open } = gate();
    let arrived = 0;
    const client = await clientBehind(async () => {
      arrived++;
      await isOpen;
      return { status: 200, body: {} };
    });
    const { signal } = new AbortController();
    const [first, second] = [client.forRelease(() => {}), client.forRelease(() => {})];
    const requests = [
      ...namesUpTo(64).flatMap((name) => [first.get(target(name)), write(second, name)]),
      client.transport.watch('/api/v1/pods?watch=true', signal).next(),
      client.transport.followLog('/log', signal).next(),
    ];
    await eventually(() => expect(arrived).to.be.at.least(MAX_CONCURRENCY));
    await sleep(300);
    expect(arrived).to.equal(MAX_CONCURRENCY);
    // The lock's requests get extra slots, but only a few.
    requests.push(...namesUpTo(20).map((name) => client.get(target(`davit.${name}`))));
    await eventually(() => expect(arrived).to.be.at.least(MAX_IN_FLIGHT));
    await sleep(300);
    expect(arrived).to.equal(MAX_IN_FLIGHT);
    open();
    await Promise.all(requests);
    expect(arrived).to.equal(requests.length);
  });

  it('renews the lock while every slot is held by a write that waits for that renewal', async () => {
    const { promise: isFull, open } = gate();
    const client = await clientBehind(() => ({ status: 200, body: {} }));
    const renewal = isFull.then(() => client.get(target('davit.default')));
    let fenced = 0;
    client.fence = async () => {
      if (++fenced === MAX_CONCURRENCY) open();
      await renewal;
    };
    await Promise.all(namesUpTo(150).map((name) => write(client, name)));
  });

  for (const [when, fault] of [
    ['has started', 'mute'],
    ['gets no headers', 'hang'],
  ] as const) {
    it(`frees the slot of a log that ${when}`, async () => {
      const { client, names } = await throttled(({ path }) => (path === '/log' ? fault : undefined));
      const log = client.transport.followLog('/log', new AbortController().signal);
      log.next().catch(() => {});
      await eventually(() => expect(names).to.eql(['log']));
      await client.get(target('next'));
      expect(names).to.eql(['log', 'next']);
    });
  }

  it("slows a deploy, a plan and a prune down to the server's capacity, so that few requests get a 429", async () => {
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

  it('raises its concurrency again when the 429s stop', async () => {
    const { load, occupy } = counting();
    const { client } = await throttled(occupy);
    await Promise.all(namesUpTo(150).map((name) => client.get(target(name))));
    expect(load.most).to.be.within(5, 50);
  });

  for (const message of ['storage is (re)initializing', 'Secrets are unavailable']) {
    it(`does not slow other kinds for long when one kind gets a 429 with "${message}"`, async () => {
      const { load, occupy } = counting();
      const rejection = { status: 429, body: { message } };
      const client = await clientBehind(({ path }) => (path.includes('/secrets/') ? rejection : occupy()));
      for (const name of namesUpTo(10)) client.get(target(name, 'Secret')).catch(() => {});
      await Promise.all(namesUpTo(150).map((name) => client.get(target(name))));
      load.most = 0;
      await Promise.all(namesUpTo(20).map((name) => client.get(target(name))));
      expect(load.most).to.be.at.least(5);
    });
  }

  it("sends the lock's requests ahead of queued writes", async () => {
    const { client, names } = await throttled();
    await Promise.all([...namesUpTo(10), 'davit.default'].map((name) => write(client, name)));
    expect(names.slice(0, 2)).to.have.members(['map-0', 'davit.default']);
  });

  it('checks the fence when a write leaves the queue', async () => {
    const { client, names } = await throttled();
    client.fence = async () => {
      if (names.length > 0) throw new ClusterError('The lock is lost.');
    };
    await Promise.allSettled([write(client, 'first'), write(client, 'second')]);
    expect(names).to.eql(['first']);
  });

  it('sends the requests that other requests wait for, even at a concurrency of 1', async () => {
    const faults = ['reset' as const];
    const { client, names } = await throttled(({ method }) => (method === 'PATCH' ? faults.pop() : undefined));
    let renewal;
    client.fence = () => (renewal ??= client.get(target('davit.default')));
    await write(client, 'job', { findEarlierWrite: () => client.get(target('history')) });
    expect(names).to.eql(['davit.default', 'job', 'history', 'job']);
  });

  it('does not count time in the queue against the retry deadline', async () => {
    const faults = [{ status: 503 }, { status: 503 }];
    const intercept: Intercept = ({ path }) => (path.includes('/slow') ? sleep(1200, undefined) : faults.pop());
    const { client, names } = await throttled(intercept, { retrySeconds: 1 });
    await Promise.all([write(client, 'unlucky'), write(client, 'slow')]);
    expect(names).to.eql(['unlucky', 'slow', 'unlucky', 'unlucky']);
  });

  it('drops queued writes when the run is stopped, but sends the cleanup', async () => {
    const stop = new AbortController();
    const { client, names } = await throttled(
      () => {
        stop.abort(new Error('stopped'));
        return undefined;
      },
      { signal: stop.signal },
    );
    const results = await Promise.allSettled(namesUpTo(3).map((name) => write(client, name)));
    await write(client, 'cleanup');
    expect(results.map(({ status }) => status)).to.eql(['fulfilled', 'rejected', 'rejected']);
    expect(names).to.eql(['map-0', 'cleanup']);
  });

  it('rejects all waiting requests when the server responds with nothing but 429', async () => {
    const { client, names } = await throttled(() => sleep(100, THROTTLED), { retrySeconds: 0.5 });
    const failures = await Promise.all(namesUpTo(50).map((name) => write(client, name).catch(String)));
    for (const failure of failures) expect(failure).to.include('status 429');
    expect(names.length).to.be.below(25);
  });
});
