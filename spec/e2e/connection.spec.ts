import { existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { endpointFrom } from '../../lib/kube/config/endpoint.ts';
import { endpointOf, inClusterEntries } from '../../lib/kube/config/kubeconfig.ts';
import { Transport } from '../../lib/kube/http/transport.ts';
import { kubeconfigText, tokenOf } from '../kube/kubeconfigs.ts';
import { makeCertificate } from '../sandbox/credentials.ts';
import { eventually } from '../sandbox/eventually.ts';
import type { Sandbox } from '../sandbox/index.ts';
import { serve } from '../sandbox/proxies/serve.ts';
import { startFaultProxy, startGateway, startTunnelProxy } from '../sandbox/proxy.ts';
import { sharedSandbox } from '../sandbox/shared.ts';
import { davit, start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { configMap, deployment, taskPod } from '../support/objects.ts';
import { exited, newStage } from '../support/stage.ts';

const REVIEW = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
const EXEC_VERSION = 'client.authentication.k8s.io/v1';

describe('reaching the cluster', () => {
  let sandbox: Sandbox;
  let cluster;
  let admin: string;
  let deployer: string;
  const cleanups: (() => unknown)[] = [];
  before(async function () {
    this.timeout(600_000);
    sandbox = await sharedSandbox();
    cluster = { server: sandbox.server, 'certificate-authority-data': btoa(sandbox.tls.cert) };
    [admin, deployer] = [tokenOf(sandbox, 'admin'), tokenOf(sandbox, 'deployer')];
  });
  afterEach(() => Promise.all(cleanups.splice(0).map((cleanup) => cleanup())));

  async function running(starting) {
    const proxy = await starting;
    cleanups.push(proxy.stop);
    return proxy;
  }

  /** Creates a folder inside the sandbox's, because the sandbox's kubectl ignores a kubeconfig anywhere else. */
  function folderOf(files): string {
    const folder = mkdtempSync(join(sandbox.directory, 'config-'));
    for (const [name, text] of Object.entries<string>(files)) writeFileSync(join(folder, name), text, { mode: 0o700 });
    return folder;
  }
  const configOf = (user, more = {}, files = {}) =>
    join(folderOf({ config: kubeconfigText({ ...cluster, ...more }, user), ...files }), 'config');

  function transportTo(endpoint, options = {}): Transport {
    const transport = new Transport(endpoint, () => {}, options);
    cleanups.push(() => transport.close());
    return transport;
  }
  const connect = (paths, options = {}) => transportTo(endpointOf('sandbox', paths), options);
  async function whoami(transport) {
    const path = `/apis/${REVIEW.apiVersion}/selfsubjectreviews`;
    return (await transport.send({ method: 'POST', path, body: JSON.stringify(REVIEW) })).body.status.userInfo;
  }
  const nameIn = async (transport) => (await whoami(transport)).username;
  const failureOf = (paths, options = {}) => whoami(connect(paths, options)).then(() => 'no failure', String);
  const askKubectl = (KUBECONFIG, env = {}) =>
    start(sandbox.kubectl, ['--context=sandbox', 'auth', 'whoami', '-o=json'], { env: { KUBECONFIG, ...env } });

  /** Expects the server to identify davit and kubectl as the same user, and returns that user. */
  async function sameUserAsKubectl(paths) {
    const kubectl = await askKubectl(paths);
    exited(0, kubectl);
    const user = await whoami(connect(paths));
    expect(user).to.eql(JSON.parse(kubectl.stdout).status.userInfo);
    return user;
  }

  describe('with several kubeconfigs', () => {
    it('takes each entry from the first file that defines it, and resolves paths relative to that file', async () => {
      const users = '\ufeffusers:\r\n- name: someone\r\n  user:\r\n    tokenFile: token\r\n';
      const first = folderOf({ empty: '', comments: '# nothing\n', users, token: `${deployer}\n` });
      const rest = kubeconfigText({ server: sandbox.server, 'certificate-authority': 'ca' }, { token: admin, as: 'x' });
      const second = folderOf({ rest, ca: sandbox.tls.cert, broken: kubeconfigText({}) });
      const paths = ['absent', 'empty', 'comments', 'users', 'users'].map((name) => join(first, name));
      const all = [...paths, '', join(second, 'rest'), join(second, 'broken')].join(':');
      expect((await sameUserAsKubectl(all)).username).to.equal('deployer');
    });

    it('rejects a file that defines a name twice', async () => {
      const folder = folderOf({ twice: 'users: [{name: a, user: {}}, {name: a, user: {}}]' });
      const paths = `${sandbox.kubeconfig}:${folder}/twice`;
      expect(exited(1, await askKubectl(paths))).to.include('duplicate name');
      expect(() => endpointOf('sandbox', paths)).to.throw('two users called a');
    });
  });

  describe('with credentials', () => {
    it('presents a client certificate', async () => {
      const paths = configOf({ 'client-certificate': 'cert', 'client-key': 'key' }, {}, sandbox.tls);
      expect((await sameUserAsKubectl(paths)).username).to.equal('davit-sandbox');
    });

    it('impersonates', async () => {
      const extra = { 'example.com/team': ['a, b', 'c'] };
      const user = { token: admin, as: 'zoë', 'as-uid': '7', 'as-groups': ['one', 'two'], 'as-user-extra': extra };
      expect(await sameUserAsKubectl(configOf(user))).to.deep.include({ username: 'zoë', uid: '7', extra });
    });

    it('sends a username and password as kubectl does, and hides them where a gateway echoes them', async () => {
      const seen = new Set();
      const { server } = await running(
        startFaultProxy(sandbox, ({ headers: { authorization } }) => {
          seen.add(authorization);
          return { status: 403, body: { message: `${authorization} (open sesame) is barred` } };
        }),
      );
      const paths = configOf({ username: 'ali', password: 'open sesame' }, { server });
      await askKubectl(paths);
      expect(await failureOf(paths)).to.equal('ApiError: Basic [redacted] ([redacted]) is barred');
      expect([...seen]).to.eql([`Basic ${btoa('ali:open sesame')}`]);
    });

    it('reads a token file again when its token is rejected', async () => {
      const revoked = new Set();
      const { server } = await running(
        startFaultProxy(sandbox, ({ headers }) => (revoked.has(headers.authorization) ? { status: 401 } : undefined)),
      );
      const paths = configOf({ tokenFile: 'token' }, { server }, { token: admin });
      const transport = connect(paths);
      expect(await nameIn(transport)).to.equal('admin');
      revoked.add(`Bearer ${admin}`);
      expect(await nameIn(transport).catch(String)).to.include("does not accept the context's credentials");
      writeFileSync(join(dirname(paths), 'token'), deployer);
      expect(await nameIn(transport)).to.equal('deployer');
    });

    it("uses a Pod's ServiceAccount", async () => {
      const mount = 'var/run/secrets/kubernetes.io/serviceaccount';
      const root = folderWith({ [`${mount}/token`]: deployer, [`${mount}/ca.crt`]: sandbox.tls.cert });
      const { hostname, port } = new URL(sandbox.server);
      const { env } = process;
      cleanups.push(() => (process.env = env));
      process.env = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
      expect(endpointOf('in-cluster', '/dev/null').server.origin).to.equal(sandbox.server);
      expect(await nameIn(transportTo(endpointFrom(inClusterEntries(root))))).to.equal('deployer');
    });
  });

  describe('with a login plugin', () => {
    const printing = (status) =>
      `printf %s '${JSON.stringify({ apiVersion: EXEC_VERSION, kind: 'ExecCredential', status })}'`;

    /** Each call of the plugin runs the next of `scripts`, or the last, after noting its arguments and environment. */
    function pluginOf(scripts, settings = {}, more = {}, user = {}) {
      const cases = scripts.map((script, index) => `${index === scripts.length - 1 ? '*' : index + 1}) ${script} ;;`);
      const login = `#!/bin/sh
cd "$(dirname "$0")"
echo "[\\"$*\\", \\"$PROFILE\\", $(printf %s "$KUBERNETES_EXEC_INFO")]" >> calls
case $(grep -c . calls) in ${cases.join(' ')} esac`;
      const exec = { apiVersion: EXEC_VERSION, command: './login', interactiveMode: 'IfAvailable', ...settings };
      const paths = configOf({ exec, ...user }, more, { login, calls: '' });
      const lines = () => readFileSync(join(dirname(paths), 'calls'), 'utf8').split('\n');
      return { paths, calls: () => lines().flatMap((line) => (line ? [JSON.parse(line)] : [])) };
    }

    it('passes it the same arguments and environment as kubectl', async () => {
      const settings = { args: ['a', 'b'], env: [{ name: 'PROFILE', value: 'ci' }], provideClusterInfo: true };
      const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'us' } }];
      const more = { extensions, 'tls-server-name': 'localhost' };
      const { paths, calls } = pluginOf([printing({ token: deployer })], settings, more);
      expect((await sameUserAsKubectl(paths)).username).to.equal('deployer');
      expect(calls()).to.have.length(2);
      expect(calls()[1]).to.eql(calls()[0]);
    });

    it('does not run it if the user also has a token', async () => {
      const { paths, calls } = pluginOf([printing({ token: deployer })], {}, {}, { token: admin });
      expect([(await sameUserAsKubectl(paths)).username, calls()]).to.eql(['admin', []]);
    });

    it('runs it once for a deploy, shows its prompt, and does not give it stdin', async () => {
      const { namespace } = await newStage();
      const { paths, calls } = pluginOf([`cat; echo Open your browser >&2; ${printing({ token: admin })}`]);
      const stdin = [configMap('a'), deployment('web')].map((item) => JSON.stringify(item)).join('\n---\n');
      const result = await davit(['deploy', namespace, 'sandbox', '-f', '-'], { env: { KUBECONFIG: paths }, stdin });
      expect(exited(0, result)).to.include('Open your browser').and.include('2 created');
      expect(calls()).to.have.length(1);
    });

    it('runs it once more when its token is rejected, however many requests get a 401', async () => {
      const { paths, calls } = pluginOf([printing({ token: 'revoked' }), printing({ token: admin })]);
      const transport = connect(paths);
      const names = await Promise.all(Array.from({ length: 150 }, () => nameIn(transport)));
      expect([[...new Set(names)], calls().length]).to.eql([['admin'], 2]);
    });

    it('runs it again when its token expires, and reconnects with the certificate that it then returns', async () => {
      const expirationTimestamp = new Date(Date.now() + 1500).toISOString();
      const certificate = { clientCertificateData: sandbox.tls.cert, clientKeyData: sandbox.tls.key };
      const { paths, calls } = pluginOf([printing({ token: admin, expirationTimestamp }), printing(certificate)]);
      const transport = connect(paths);
      expect(await nameIn(transport)).to.equal('admin');
      await eventually(async () => expect(await nameIn(transport)).to.equal('davit-sandbox'));
      expect(calls()).to.have.length(2);
    });

    for (const [message, script, settings] of [
      ['did not print an ExecCredential', 'echo s3cr3t', {}],
      ['ended with exit code 3', 'echo s3cr3t; exit 3', {}],
      ['neither a token nor a certificate', printing({ clientKeyData: 's3cr3t' }), {}],
      ['is not installed.\nAsk Sam', '', { command: './absent', installHint: 'Ask Sam' }],
      ['stdin is not a terminal', '', { interactiveMode: 'Always' }],
    ] as const) {
      it(`says "${message.split('\n')[0]}", and never quotes its output`, async () => {
        const KUBECONFIG = pluginOf([script], settings).paths;
        const result = await davit(['plan', 'any', 'sandbox', '-f', '-'], {
          env: { KUBECONFIG },
          stdin: JSON.stringify(configMap('a')),
        });
        expect(exited(1, result)).to.include(message.split('\n').at(-1)).and.not.include('s3cr3t');
      });
    }

    it('kills a plugin that hangs', async () => {
      const { paths } = pluginOf(['echo $$ > pid; exec sleep 600'], { interactiveMode: 'Never' });
      expect(await failureOf(paths, { retrySeconds: 0.5 })).to.include('did not finish within 0.5s');
      const pid = join(dirname(paths), 'pid');
      expect(existsSync(pid)).to.equal(true);
      await eventually(() => expect(() => process.kill(Number(readFileSync(pid, 'utf8')), 0)).to.throw('ESRCH'));
    });
  });

  describe('over TLS', () => {
    it('explains what is wrong with a certificate', async () => {
      const unrelated = await makeCertificate();
      const unknown = configOf({ token: admin }, { 'certificate-authority-data': btoa(unrelated.cert) });
      expect(await failureOf(unknown)).to.include('signed by an unknown authority');
      for (const name of ['other.test', '127.0.0.2']) {
        const misnamed = configOf({ token: admin }, { 'tls-server-name': name });
        expect(await failureOf(misnamed)).to.include('is for another name');
      }
      const pair = { 'client-certificate-data': btoa(sandbox.tls.cert), 'client-key-data': btoa(unrelated.key) };
      expect(await failureOf(configOf(pair))).to.include("don't belong together");
    });

    it('trusts an intermediate certificate as the authority, and only for what it has signed', async () => {
      const [root, unrelated] = await Promise.all([makeCertificate('root'), makeCertificate('unrelated')]);
      const [issuer, sibling] = await Promise.all([makeCertificate('issuer', root), makeCertificate('sibling', root)]);
      const leaf = await makeCertificate('server', issuer);
      const trusting = ({ cert }, more) =>
        configOf({ token: admin }, { 'certificate-authority-data': btoa(cert), ...more });
      for (const chain of [[leaf], [leaf, issuer], [leaf, issuer, root]]) {
        const presented = { key: leaf.key, cert: chain.map(({ cert }) => cert).join('\n') };
        const { server } = await running(startFaultProxy(sandbox, () => undefined, presented));
        expect((await sameUserAsKubectl(trusting(issuer, { server }))).username).to.equal('admin');
        for (const other of [sibling, unrelated]) {
          expect(await failureOf(trusting(other, { server }))).to.include('signed by an unknown authority');
        }
        const misnamed = trusting(issuer, { server, 'tls-server-name': 'other.test' });
        expect(await failureOf(misnamed)).to.include('is for another name');
      }
    });

    it('verifies unless the kubeconfig says otherwise', async () => {
      const noAuthority = { 'certificate-authority-data': undefined };
      expect(await failureOf(configOf({ token: admin }, noAuthority))).to.include('unknown authority');
      const insecure = configOf({ token: admin }, { ...noAuthority, 'insecure-skip-tls-verify': true });
      expect((await sameUserAsKubectl(insecure)).username).to.equal('admin');
    });

    it("gives up on a handshake that hangs, without showing the URL's password", async () => {
      const { server } = await running(serve(createServer((socket) => socket.on('error', () => {}))));
      const paths = configOf({ token: admin }, { server: server.replace('//', '//me:s3cr3t@') });
      expect(await failureOf(paths, { retrySeconds: 0.1, silenceSeconds: 0.1 })).to.equal(
        `ClusterError: Can't reach the cluster at ${server}: no connection within 0.1s.`,
      );
    });
  });

  describe('through a proxy', () => {
    const proxyUser = { user: 'me', password: 's3cr3t/@%' };
    // Only the proxy knows this name. Were it bypassed, the name would still resolve to loopback or not at all.
    const behind = { server: 'https://cluster.localhost:6443', 'tls-server-name': 'localhost' };

    for (const scheme of ['http', 'socks5'] as const) {
      it(`uses a proxy-url of ${scheme}`, async () => {
        const { server, targets } = await running(startTunnelProxy(sandbox, { scheme, ...proxyUser }));
        expect(
          (await sameUserAsKubectl(configOf({ token: admin }, { ...behind, 'proxy-url': server }))).username,
        ).to.equal('admin');
        expect([...new Set(targets)]).to.eql(['cluster.localhost:6443']);
      });

      it(`says when the ${scheme} proxy rejects the password, without showing it`, async () => {
        const { server } = await running(startTunnelProxy(sandbox, { scheme, ...proxyUser }));
        const paths = configOf({ token: admin }, { ...behind, 'proxy-url': server.replace('s3cr3t', 's3cr3t2') });
        expect(await failureOf(paths))
          .to.include('Check the user and password')
          .and.not.include('s3cr3t');
      });
    }

    for (const scheme of ['https', 'socks5'] as const) {
      it(`deploys through an HTTPS_PROXY of ${scheme}`, async () => {
        const stage = await newStage();
        const { server, targets } = await running(startTunnelProxy(sandbox, { scheme, ...proxyUser }));
        stage.kubeconfig = configOf({ token: admin }, behind);
        const folder = folderWith({ 'app/web.json': JSON.stringify(deployment('web')), ca: sandbox.tls.cert });
        const env = { HTTPS_PROXY: server, NO_PROXY: 'other.test', NODE_EXTRA_CA_CERTS: `${folder}/ca`, DEBUG: '*' };
        const output = exited(0, await stage.davit('deploy', ['-f', `${folder}/app`], env));
        expect(output).to.include('Deployment/web ready').and.not.include('s3cr3t');
        expect([...new Set(targets)]).to.eql(['cluster.localhost:6443']);
      });
    }

    it('deploys, streams logs and prunes through an HTTP/1.1 gateway with a path prefix', async () => {
      const stage = await newStage();
      const { server } = await running(startGateway(sandbox, '/k8s/clusters/c-1'));
      stage.kubeconfig = sandbox.kubeconfigFor({ server: `${server}/` });
      expect(await stage.deployed([configMap('a'), taskPod('migrate'), deployment('web')])).to.include('| Done');
      expect(await stage.deployed([deployment('web')])).to.include('2 pruned');
    });
  });
});
