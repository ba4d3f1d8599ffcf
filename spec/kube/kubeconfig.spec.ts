import { join } from 'node:path';
import { expect } from 'chai';
import { endpointOf } from '../../lib/kube/config/kubeconfig.ts';
import { folderWith } from '../support/files.ts';
import { kubeconfigText } from './kubeconfigs.ts';

describe('the kubeconfig', () => {
  const server = 'https://127.0.0.1:1';
  const open = (text) => endpointOf('sandbox', join(folderWith({ config: text }), 'config'));
  const credentials = (user) =>
    open(kubeconfigText({ server }, user)).credentials({
      seconds: 10,
      isStdinTaken: true,
      signal: new AbortController().signal,
    });

  it('may be a list of paths separated by semicolons, as in krane', () => {
    const folder = folderWith({ a: '', b: kubeconfigText({ server }) });
    expect(endpointOf('sandbox', `${folder}/a;${folder}/b`).server.origin).to.equal(server);
  });

  it('may name a server without a scheme', () => {
    expect(open(kubeconfigText({ server: '127.0.0.1:1' })).server.origin).to.equal(server);
  });

  it('is not quoted when it is malformed', () => {
    expect(() => open('users:\n- user: {token: s3cr3t\n  - x')).to.throw(/^(?!.*s3cr3t).*config:\d: invalid YAML/s);
  });

  it('is not quoted when KUBECONFIG holds it instead of its path', () => {
    const text = kubeconfigText({ server }, { token: 's3cr3t' });
    for (const paths of [text, btoa(text)]) {
      expect(() => endpointOf('sandbox', paths)).to.throw(
        /^KUBECONFIG must hold the path of a kubeconfig, not its content.$/,
      );
    }
  });

  for (const [message, cluster, user] of [
    ['must have an https:// URL', { server: 'http://127.0.0.1:1' }, {}],
    ['must have an https:// URL', {}, {}],
    ['insecure-skip-tls-verify', { server, 'insecure-skip-tls-verify': true, 'certificate-authority': 'ca' }, {}],
    ['both a token and a username', { server }, { token: 'a', username: 'b' }],
    ['without "as"', { server }, { 'as-groups': ['a'] }],
    ['auth-provider gcp', { server }, { 'auth-provider': { name: 'gcp' } }],
  ] as const) {
    it(`is rejected with "${message}"`, () => expect(() => open(kubeconfigText(cluster, user))).to.throw(message));
  }

  it('provides the id-token of an oidc auth-provider', async () => {
    const { headers } = await credentials({ 'auth-provider': { name: 'oidc', config: { 'id-token': 'a.b.c' } } });
    expect(headers.authorization).to.equal('Bearer a.b.c');
  });

  it('expires the token from a token file, so that the file is read again', async () => {
    const { headers, expiresAt } = await credentials({ tokenFile: join(folderWith({ token: 'abc\n' }), 'token') });
    expect([headers.authorization, Number.isFinite(expiresAt)]).to.eql(['Bearer abc', true]);
  });

  it('does not quote a key that is given as a path', async () => {
    const message = await credentials({ 'client-key': 's3cr3t'.repeat(50) }).catch(String);
    expect(message).to.include('where its path belongs').and.not.include('s3cr3t');
  });

  it('is rejected if the user to impersonate has a line break', async () => {
    expect(await credentials({ token: 'a', as: 'one\ntwo' }).catch(String)).to.include('has a line break');
  });

  it('does not quote a token that is invalid in a header', async () => {
    const message = await credentials({ token: 's3cr3t\nmore' }).catch(String);
    expect(message).to.include('has a line break').and.not.include('s3cr3t');
  });
});
