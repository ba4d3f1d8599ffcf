import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { Client } from '../../lib/kube/client.ts';
import { Informer } from '../../lib/kube/informer.ts';
import { endpointOf } from '../../lib/kube/config/kubeconfig.ts';
import { Transport } from '../../lib/kube/http/transport.ts';
import { Lock } from '../../lib/release/lock.ts';
import { QueuePlace } from '../../lib/release/queue.ts';
import { readRecord } from '../../lib/release/record.ts';
import { coreApi } from '../../lib/resource/identity.ts';
import { referenceTo } from '../../lib/resource/resource.ts';
import { eventually } from '../sandbox/eventually.ts';
import { startSandbox } from '../sandbox/index.ts';
import { startFaultProxy, type Fault, type Intercept } from '../sandbox/proxy.ts';
import { davit } from '../support/cli.ts';
import { behaving, binding, configMap, deployment, job, object, pods, taskPod } from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('a faulty network', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const cleanups: (() => unknown)[] = [];
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });

  const api = coreApi('ConfigMap');
  const query = () => ({ api, namespace: stage.namespace, labelSelector: 'ours' });
  const ours = (name) => configMap(name, { metadata: { labels: { ours: 'yes' } } });
  const target = (name) => referenceTo(api, stage.namespace, name);
  const namesOf = (objects) => objects?.map(({ metadata }) => metadata.name).sort((a, b) => a.localeCompare(b));

  /** Returns a client that connects through the fault proxy, with a log of its requests and warnings. */
  async function clientBehind(intercept: Intercept, options = {}) {
    const requests: string[] = [];
    const { server, stop } = await startFaultProxy(stage.sandbox, (request) => {
      requests.push(`${request.method} ${request.path}`);
      return intercept(request);
    });
    const warnings: string[] = [];
    const endpoint = endpointOf('sandbox', stage.sandbox.kubeconfigFor({ server }));
    const transport = new Transport(endpoint, (message) => warnings.push(message), options);
    cleanups.push(stop, () => transport.close());
    return { client: new Client(transport), requests, warnings };
  }

  /** Injects these faults in turn into the requests that match, and then lets requests pass. */
  const inTurn =
    (faults: Fault[], pattern = /./): Intercept =>
    ({ method, path }) =>
      pattern.test(`${method} ${path}`) ? faults.shift() : undefined;

  describe('for a request', () => {
    const faults: Record<string, Fault> = {
      'a 502 in HTML': { status: 502, body: '<html>' },
      'a 503 that claims to be JSON': { status: 503, headers: { 'content-type': 'application/json' }, body: '<' },
      'corrupt gzip': { status: 200, headers: { 'content-encoding': 'gzip' }, body: 'not gzip' },
      'a 504': { status: 504 },
      "etcd's 500": { status: 500, body: { message: 'etcdserver: leader changed' } },
      'a reset before the server receives it': 'reset',
      'a reset after the server has applied it': 'reset-after',
      'a truncated response': 'cut',
      'a connection that goes silent': 'freeze',
    };
    for (const [name, fault] of Object.entries(faults)) {
      it(`is retried after ${name}`, async () => {
        const { client, requests } = await clientBehind(inTurn([fault]), { silenceSeconds: 1 });
        const stored = await client.apply(target('a'), ours('a'));
        expect([stored.metadata.uid, requests.length]).to.eql([await stage.uid(ours('a')), 2]);
      });
    }

    it('gets its response despite a GOAWAY, and the next request uses a new connection', async () => {
      const { client, requests } = await clientBehind(() => 'goaway');
      for (const name of ['a', 'b']) await client.apply(target(name), ours(name));
      expect(requests).to.have.length(2);
    });

    it('may be slow on a connection that responds to pings', async () => {
      const slow = () => new Promise<undefined>((resolve) => setTimeout(resolve, 2000));
      const { client, requests } = await clientBehind(slow, { silenceSeconds: 1 });
      await client.list(query());
      expect(requests).to.have.length(1);
    });

    it('waits as long as Retry-After says, and gives up at once if that is too long', async () => {
      const throttled = (after): Fault => ({ status: 429, headers: { 'retry-after': after } });
      let isOver = false;
      const { client, requests } = await clientBehind(() => {
        if (requests.length === 1) setTimeout(() => (isOver = true), 1000);
        return isOver ? undefined : throttled(1);
      });
      await client.list(query());
      expect(requests).to.have.length(2);
      for (const after of [3600, new Date(Date.now() + 3_600_000).toUTCString()]) {
        const rejected = await clientBehind(() => throttled(after));
        expect(await rejected.client.list(query()).catch(String)).to.include('429');
        expect(rejected.requests).to.have.length(1);
      }
    });

    it('warns about a long delay, but not about a brief one', async () => {
      const throttled = { status: 429, headers: { 'retry-after': 5 }, body: { message: 'Too many requests' } };
      const { client, warnings } = await clientBehind(inTurn(['reset', throttled]));
      client.list(query()).catch(() => {});
      await eventually(() => expect(warnings).to.eql(['Retrying: Too many requests']));
    });

    it('is not retried for a mistake in the input, even if the status is 500', async () => {
      const { client, requests } = await clientBehind(() => undefined);
      for (const mistake of [{ dta: {} }, { data: { 'no spaces': '' } }]) {
        await client.apply(target('a'), configMap('a', mistake)).catch(({ status }) => requests.push(status));
      }
      expect(requests.map((entry) => String(entry).slice(0, 5))).to.eql(['PATCH', '500', 'PATCH', '422']);
    });

    it('is retried after a 403 or 404 only just after an outage', async () => {
      const forbidden = { status: 403, body: { message: 'User "a" cannot list resource "configmaps"' } };
      const { client } = await clientBehind(inTurn([forbidden, 'reset', forbidden, { status: 404 }]));
      expect(await client.list(query()).catch(String)).to.include('cannot list');
      expect((await client.list(query())).items).to.eql([]);
    });

    for (const bug of [
      new TypeError('a bug'),
      new RangeError('a bug'),
      new ReferenceError('a bug'),
      new Error('a bug'),
    ]) {
      it(`is not retried after davit throws a ${bug.name}, and fails with that error`, async () => {
        const { client, warnings } = await clientBehind(() => undefined);
        let attempts = 0;
        client.fence = () => {
          attempts++;
          throw bug;
        };
        expect(await client.apply(target('a'), ours('a')).catch((error) => error)).to.equal(bug);
        expect([attempts, warnings]).to.eql([1, []]);
      });
    }

    it('fails after the retry deadline', async () => {
      const { client, requests } = await clientBehind(() => ({ status: 503 }), { retrySeconds: 0.5 });
      expect(await client.list(query()).catch(String)).to.include('503');
      expect(requests.length).to.be.above(1);
    });

    it('knows how long the server has been unreachable, until it responds again', async () => {
      let isDown = true;
      const { client } = await clientBehind(() => (isDown ? 'reset' : undefined), { retrySeconds: 1 });
      expect(await client.list(query()).catch(String)).to.include("Can't reach");
      expect(client.transport.unreachableSeconds).to.be.at.least(1);
      isDown = false;
      await client.list(query());
      expect(client.transport.unreachableSeconds).to.equal(0);
    });

    it('says that the cluster is gone if a rollout times out for that reason', async () => {
      let isDown = false;
      await stage.through(
        () => (isDown ? 'reset' : undefined),
        async () => {
          const run = stage.deploy([deployment('web', pods(behaving('never-ready')))], '--global-timeout=2s');
          await run.printed('Deployment/web created');
          isDown = true;
          await run.printed('the cluster has been unreachable for');
          isDown = false;
          exited(70, await run);
        },
      );
    });

    it('fails when every response trickles endlessly', async () => {
      async function* trickle() {
        for (;;) yield await sleep(20, ' ');
      }
      const { client } = await clientBehind(() => ({ reshape: trickle }), { retrySeconds: 0.1, responseSeconds: 0.3 });
      expect(await client.list(query()).catch(String)).to.include('no complete response within 0.3s');
    });

    it('fails when every connection is closed before it can be used', async () => {
      const proxy = await startFaultProxy(stage.sandbox, () => undefined);
      const endpoint = endpointOf('sandbox', stage.sandbox.kubeconfigFor({ server: proxy.server }));
      const transport = new Transport(endpoint, () => {}, { retrySeconds: 0.1, silenceSeconds: 1 });
      cleanups.push(proxy.stop, () => transport.close());
      const client = new Client(transport);
      client.fence = () => {
        proxy.disconnect();
        return sleep(200);
      };
      const failure = await client.apply(target('a'), ours('a')).catch(String);
      expect(failure).to.include('closed before it could be used');
    });

    it("does not quote a page that isn't JSON", async () => {
      const { client } = await clientBehind(({ headers }) => ({ status: 200, body: `${headers.authorization}` }));
      expect(await client.list(query()).catch(String))
        .to.include('is not JSON')
        .and.not.include('Bearer');
    });

    it('is aborted when the run is stopped, whether it is failing or hanging, but a later request is still retried', async () => {
      const stop = new AbortController();
      const later: Fault[] = ['reset-after'];
      const { client, requests } = await clientBehind(
        ({ path }) => (path.endsWith('/hanging') ? 'hang' : path.endsWith('/failing') ? { status: 503 } : undefined),
        { signal: stop.signal },
      );
      const other = await clientBehind(inTurn(later), { signal: stop.signal });
      const outcomes = Promise.all(['hanging', 'failing'].map((name) => client.get(target(name)).catch(String)));
      await eventually(() => expect(requests.length).to.be.above(2));
      stop.abort(new Error('stopped'));
      await other.client.apply(target('a'), ours('a'));
      expect([await outcomes, later]).to.eql([['Error: stopped', 'Error: stopped'], []]);
    });
  });

  describe('for a list', () => {
    const names = ['a', 'b', 'c', 'd', 'e'];
    const paged = (path): Fault => ({ path: path.replace(/limit=\d+/, 'limit=2') });
    beforeEach(() => Promise.all(names.map((name) => stage.create(ours(name)))));

    it('follows its pages', async () => {
      const { client, requests } = await clientBehind(({ path }) => paged(path));
      expect([namesOf((await client.list(query())).items), requests.length]).to.eql([names, 3]);
    });

    it('starts again when its pages have expired', async () => {
      const { client } = await clientBehind(async ({ path }) => {
        if (!path.includes('continue=')) return paged(path);
        await stage.delete(ours('a'));
        return { status: 410, body: { reason: 'Expired' } };
      });
      expect(namesOf((await client.list(query())).items)).to.eql(names.slice(1));
    });

    for (const [name, tokenOf] of [
      ['repeat', () => 'same'],
      ['never end', (count) => `page-${count}`],
    ] as const) {
      it(`fails when its pages ${name}`, async () => {
        let count = 0;
        const { client } = await clientBehind(() => ({
          status: 200,
          body: { items: [], metadata: { continue: tokenOf(count++) } },
        }));
        expect(await client.list(query()).catch(String)).to.include('list of ConfigMap objects does not end');
      });
    }
  });

  describe('for a watch', () => {
    const expired = { status: 200, body: `${JSON.stringify({ type: 'ERROR', object: { code: 410 } })}\n` };
    for (const [name, fault, lists] of [
      ['goes silent', 'mute', 1],
      ['never gets a response', 'hang', 1],
      ['is interrupted in the middle of an event', 'cut', 1],
      ['is rejected with 410', { status: 410 }, 2],
      ['ends with 410', expired, 2],
    ] as const) {
      it(`misses nothing when it ${name}`, async () => {
        await stage.create(ours('old'));
        const { client, requests } = await clientBehind(inTurn([fault], /watch=true/), { silenceSeconds: 0.6 });
        const stop = new AbortController();
        cleanups.push(() => stop.abort());
        const seed = await client.list(query());
        await Promise.all([stage.create(ours('new')), stage.delete(ours('old'))]);
        const informer = new Informer(client, query(), stop.signal, seed);
        await eventually(() => expect(namesOf(informer.objects())).to.eql(['new']));
        expect(requests.filter((request) => !request.includes('watch=true'))).to.have.length(lists);
      });
    }

    for (const [name, fault] of [
      ['is reset', 'reset'],
      ['ends at once', { status: 200, body: '' }],
      ['goes silent', 'mute'],
    ] as const) {
      it(`falls back on lists when every watch ${name}`, async () => {
        const options = { retrySeconds: 0.1, silenceSeconds: 0.3 };
        const { client } = await clientBehind(({ path }) => (path.includes('watch=true') ? fault : undefined), options);
        const stop = new AbortController();
        cleanups.push(() => stop.abort());
        const informer = new Informer(client, query(), stop.signal, await client.list(query()));
        await stage.create(ours('new'));
        await eventually(() => expect(namesOf(informer.objects())).to.eql(['new']));
      });
    }
  });

  describe('for the lock', () => {
    const release = () => ({ namespace: stage.namespace, name: 'default' });
    const record = object('v1', 'ConfigMap', 'davit.default');
    async function lockOn(client) {
      const lock = (await Lock.take(client, {
        release: release(),
        record: await readRecord(client, release()),
        place: new QueuePlace(client, release(), Date.now()),
        scopes: [],
        labels: {},
        isDeploy: true,
      }))!;
      cleanups.push(() => lock.stopRenewing());
      return lock;
    }
    /** Advances the clock, as if an outage had lasted longer than the lock can be trusted. */
    function skipAhead() {
      const { now } = Date;
      cleanups.push(() => (Date.now = now));
      Date.now = () => now() + 30_000;
    }

    it('is taken, released and deleted although every first response is lost', async () => {
      const seen = new Set(['GET']);
      const { client } = await clientBehind(({ method }) =>
        seen.has(method) ? undefined : seen.add(method) && 'reset-after',
      );
      const lock = await lockOn(client);
      seen.delete('PUT');
      await lock.release({ scopes: [], hasEnded: true });
      expect(await stage.exists(record)).to.equal(false);
    });

    it('is renewed before the next write after a long outage', async () => {
      const { client, requests } = await clientBehind(() => undefined);
      await lockOn(client);
      skipAhead();
      await client.apply(target('a'), ours('a'));
      expect(requests.map((request) => request.split(' ')[0])).to.eql(['GET', 'POST', 'PUT', 'PATCH']);
    });

    it('blocks the retry of a write once another run has taken the lock', async () => {
      const { client } = await clientBehind(async ({ method }) => {
        if (method !== 'PATCH') return undefined;
        await stage.patch(record, { data: { lock: '{"holder":"another","runId":"another","renewals":0}' } });
        skipAhead();
        return { status: 503 };
      });
      await lockOn(client);
      expect(await client.apply(target('a'), ours('a')).catch(String)).to.include('another run has taken it');
    });
  });

  it('runs each task once although the first response to every write is lost', async () => {
    const seen = new Set();
    const loseFirst: Intercept = ({ method, path }) =>
      method === 'GET' || path.includes('dryRun') || seen.has(method + path)
        ? undefined
        : seen.add(method + path) && 'reset-after';
    for (const image of ['one', 'two']) {
      seen.clear();
      const tasks = [taskPod('migrate'), job('once', { spec: { template: { metadata: { labels: { image } } } } })];
      const requests = await stage.requestsDuring(() => stage.through(loseFirst, () => stage.deployed(tasks)));
      const creations = requests.filter(({ code, dryRun, uri }) => code === 201 && !dryRun && /pods|jobs/.test(uri));
      expect(creations).to.have.length(2);
    }
  });

  describe('for a Job that is cleaned up when it ends', () => {
    const brief = job('brief', { spec: { ttlSecondsAfterFinished: 0 } });
    const isCreation = ({ method, path }) => method === 'PATCH' && /jobs\/brief/.test(path) && !path.includes('dryRun');
    const creationsIn = (requests) =>
      requests.filter(({ code, dryRun, uri }) => code === 201 && !dryRun && /jobs/.test(uri));

    /** Injects `fault` into the Job's creation, and delays later requests about Jobs until the Job has been deleted. */
    async function deployWith(fault: Fault, replay?: Fault) {
      let [isHit, result] = [false, undefined];
      const intercept: Intercept = async (request) => {
        if (!isHit) {
          isHit = isCreation(request);
          return isHit ? fault : undefined;
        }
        if (request.path.includes('/jobs'))
          await eventually(async () => expect(await stage.exists(brief)).to.equal(false));
        return request.path.endsWith('timeoutSeconds=1') ? replay : undefined;
      };
      const requests = await stage.requestsDuring(
        async () => (result = await stage.through(intercept, () => stage.deploy([brief]))),
      );
      return [result, creationsIn(requests).length];
    }

    for (const fault of ['reset', 'reset-after'] as const) {
      it(`runs it once, and reports its verdict, after a ${fault}`, async () => {
        const [result, creations] = await deployWith(fault);
        expect([exited(0, result).includes('Job/brief ready'), creations]).to.eql([true, 1]);
      });
    }

    it("fails it if the server can't say whether it has run", async () => {
      const [result, creations] = await deployWith('reset-after', { status: 410 });
      expect([exited(1, result).includes('may have run'), creations]).to.eql([true, 1]);
    });
  });

  for (const [what, meanwhile] of Object.entries({
    'a deploy': () => stage.deployed([configMap('a', { data: { key: 'other' } })]),
    'a teardown': async () => exited(0, await stage.davit('prune', ['--all'])),
  })) {
    it(`does not plan from a list that is older than ${what}`, async () => {
      await stage.deployed([configMap('a')]);
      let overtaking;
      let isListed = false;
      const lateRecord: Intercept = async ({ path }) => {
        isListed ||= path.includes('/configmaps?');
        if (!path.includes('/configmaps/davit.')) return undefined;
        await eventually(() => expect(isListed).to.equal(true));
        stage.kubeconfig = stage.sandbox.kubeconfig;
        await (overtaking ??= meanwhile());
        return undefined;
      };
      await stage.through(lateRecord, () => stage.deployed([configMap('a')]));
      expect((await stage.get(configMap('a'))).data).to.eql({ key: 'value' });
    });
  }
});

describe('a restart of the API server during a rollout', () => {
  it('does not fail the deploy', async function () {
    this.timeout(600_000);
    const sandbox = await startSandbox();
    let run;
    try {
      const scope = 'namespaces/default';
      await sandbox.request(
        'POST',
        `/apis/rbac.authorization.k8s.io/v1/${scope}/rolebindings`,
        binding('a', 'ClusterRole', 'edit'),
      );
      const stdin = [taskPod('migrate', behaving('run')), deployment('web')]
        .map((item) => JSON.stringify(item))
        .join('\n---\n');
      const env = { KUBECONFIG: sandbox.kubeconfigFor({ user: 'deployer' }) };
      run = davit(['deploy', 'default', 'sandbox', '-f', '-', '--no-prune'], { env, stdin });
      await run.printed('app | Starting');
      await sandbox.restartApiServer();
      await sandbox.request('PATCH', `/api/v1/${scope}/pods/migrate`, behaving('complete'));
      expect(exited(0, await run))
        .to.include('Pod/migrate ready')
        .and.include('Deployment/web ready');
    } finally {
      run?.kill('SIGKILL');
      await sandbox.stop();
    }
  });
});
