import { execFile } from 'node:child_process';
import { once } from 'node:events';
import http2 from 'node:http2';
import { promisify } from 'node:util';
import { expect } from 'chai';
import type { Sandbox } from './index.ts';
import { type Intercept, type Proxy, startDelayProxy, startFaultProxy } from './proxy.ts';
import { sharedSandbox } from './shared.ts';

describe("the sandbox's clients", () => {
  const configMaps = '/api/v1/namespaces/default/configmaps';
  let sandbox: Sandbox;
  let proxy: Proxy | undefined;

  before(async function () {
    this.timeout('10m');
    sandbox = await sharedSandbox();
  });

  afterEach(() => proxy?.stop());

  async function kubectl(kubeconfig: string, args: string[], input = ''): Promise<string> {
    const run = promisify(execFile)(sandbox.kubectl, args, { env: { KUBECONFIG: kubeconfig }, maxBuffer: 2 ** 24 });
    run.child.stdin!.end(input);
    return run.then(({ stdout }) => stdout, String);
  }

  async function through(intercept: Intercept): Promise<string> {
    proxy = await startFaultProxy(sandbox, intercept);
    return sandbox.kubeconfigFor({ server: proxy.server });
  }

  it("are audited in order, except for the sandbox's own requests", async () => {
    const earlier = (await sandbox.auditLog()).length;
    await kubectl(
      sandbox.kubeconfig,
      ['create', '--raw', `${configMaps}?dryRun=All`, '-f-'],
      '{"metadata":{"name":"a"}}',
    );
    await sandbox.request('GET', configMaps);
    await kubectl(sandbox.kubeconfigFor({ user: 'deployer' }), ['get', '--raw', configMaps]);
    await kubectl(sandbox.kubeconfig, ['get', '--raw', `${configMaps}?watch=true&resourceVersion=0&timeoutSeconds=1`]);

    const entries = (await sandbox.auditLog()).slice(earlier);
    expect(entries.map(({ user, verb, code, dryRun }) => [user, verb, code, dryRun])).to.eql([
      ['admin', 'create', 201, true],
      ['deployer', 'list', 403, false],
      ['admin', 'watch', 200, false],
    ]);
  });

  it("get a kubectl that ignores the user's kubeconfig", async () => {
    expect(await kubectl('/home/someone/production', ['config', 'current-context'])).to.equal('sandbox\n');
  });

  it('get every byte through the delay proxy', async () => {
    proxy = await startDelayProxy(sandbox, 10);
    const data = { numbers: Array.from({ length: 50_000 }, (_, index) => index).join() };
    const answer = await kubectl(
      sandbox.kubeconfigFor({ server: proxy.server }),
      ['create', '--raw', `${configMaps}?dryRun=All`, '-f-'],
      JSON.stringify({ metadata: { name: 'large' }, data }),
    );
    expect(JSON.parse(answer).data).to.eql(data);
  });

  it("get a DELETE's body through the fault proxy", async () => {
    const kubeconfig = await through(() => undefined);
    await sandbox.request('POST', configMaps, { metadata: { name: 'guarded' } });
    const options = '{"preconditions":{"uid":"another"}}';
    const answer = await kubectl(kubeconfig, ['delete', '--raw', `${configMaps}/guarded`, '-f-'], options);
    await sandbox.request('DELETE', `${configMaps}/guarded`);
    expect(answer).to.include('Conflict');
  });

  it('get the responses that the fault proxy injects', async () => {
    const faults = [{ status: 429, headers: { 'Retry-After': 0 }, body: { kind: 'Status' } }];
    const kubeconfig = await through(async () => faults.shift());
    expect(await kubectl(kubeconfig, ['get', '--raw', '/readyz'])).to.equal('ok');
    expect(faults).to.eql([]);
  });

  it('lose the connection when the fault proxy resets it', async () => {
    await through(() => 'reset');
    const session = http2.connect(proxy!.server, { ca: sandbox.tls.cert }).on('error', () => {});
    const heard: string[] = [];
    session.on('goaway', () => heard.push('goaway'));
    session
      .request({ ':path': '/readyz' })
      .on('response', () => heard.push('response'))
      .on('error', () => {});
    await once(session, 'close').catch(() => {});
    expect(heard).to.eql([]);
  });
});
