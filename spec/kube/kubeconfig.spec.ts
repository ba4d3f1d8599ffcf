import { delimiter, join } from 'node:path';
import { expect } from 'chai';
import { endpointOf } from '../../lib/kube/kubeconfig.ts';
import { folderWith } from '../support/files.ts';

describe('the kubeconfig', () => {
  const config = (server, token, cluster = {}) =>
    JSON.stringify({
      'current-context': 'main',
      clusters: [{ name: 'main', cluster: { server, ...cluster } }],
      users: [{ name: 'main', user: { token } }],
      contexts: [{ name: 'main', context: { cluster: 'main', user: 'main' } }],
    });
  const pathsOf = (files) => {
    const folder = folderWith(files);
    return ['absent', ...Object.keys(files)].map((name) => join(folder, name)).join(delimiter);
  };

  it('is merged from several files, the first entry of a name winning', async () => {
    const endpoint = endpointOf(
      'main',
      pathsOf({ empty: '', a: config('https://127.0.0.1:1', 'first'), b: config('https://127.0.0.1:2', 'second') }),
    );
    const { headers, tls } = await endpoint.credentials();
    expect([endpoint.server.port, headers.Authorization, tls.rejectUnauthorized]).to.eql(['1', 'Bearer first', true]);
  });

  it('is not quoted when it is malformed', () => {
    const open = () => endpointOf('main', pathsOf({ a: 'users:\n- user: {token: s3cr3t\n  - x' }));
    expect(open).to.throw(/^(?!.*s3cr3t).*a:\d: invalid YAML/s);
  });

  it('is refused if its proxy would be bypassed', () => {
    const paths = pathsOf({ a: config('https://127.0.0.1:1', 'token', { 'proxy-url': 'http://127.0.0.1:2' }) });
    expect(() => endpointOf('main', paths)).to.throw('proxy-url');
  });
});
