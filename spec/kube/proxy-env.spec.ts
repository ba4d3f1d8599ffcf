import { expect } from 'chai';
import { proxyFor } from '../../lib/kube/http/proxy-env.ts';

describe('the choice of a proxy', () => {
  const chosen = (host, env, proxyUrl?) => proxyFor(new URL(`https://${host}`), proxyUrl, env)?.href;

  it('prefers proxy-url, even for loopback and despite NO_PROXY', () => {
    const env = { HTTPS_PROXY: 'http://b.test', NO_PROXY: '*' };
    expect(chosen('127.0.0.1', env, 'socks5://a.test:1')).to.equal('socks5://a.test:1');
  });

  it('prefers upper case, assumes http, and ignores HTTP_PROXY', () => {
    expect(chosen('api.test', { HTTPS_PROXY: 'a.test:3128', https_proxy: 'b.test' })).to.equal('http://a.test:3128/');
    expect(chosen('api.test', { https_proxy: 'https://b.test' })).to.equal('https://b.test/');
    expect(chosen('api.test', { HTTP_PROXY: 'a.test' })).to.equal(undefined);
  });

  for (const [NO_PROXY, direct, proxied] of [
    ['', ['localhost', '127.0.0.1:6443', '127.9.9.9', '[::1]'], ['api.test', '192.0.2.1', 'api.test.']],
    ['*', ['api.test', '192.0.2.1'], []],
    ['other.test, API.test', ['api.test', 'eu.api.test:6443'], ['myapi.test']],
    ['.api.test', ['eu.api.test'], ['api.test']],
    ['*.api.test', ['eu.api.test'], ['api.test']],
    ['api.test:443', ['api.test'], ['api.test:6443']],
    ['192.0.2.0/24,2001:db8::/32', ['192.0.2.7', '[2001:db8::1]'], ['198.51.100.1', 'api.test']],
    [
      '192.0.2.1:6443,[2001:db8::1]:443,2001:db8:0::2',
      ['192.0.2.1:6443', '[2001:db8::1]', '[2001:db8::2]'],
      ['192.0.2.1'],
    ],
    ['2.1,192.0.2.0/99,/', [], ['192.0.2.1']],
  ] as const) {
    it(`follows NO_PROXY=${NO_PROXY}`, () => {
      const isDirect = (host) => chosen(host, { HTTPS_PROXY: 'proxy.test', NO_PROXY }) === undefined;
      expect([...direct, ...proxied].filter(isDirect)).to.eql(direct);
    });
  }

  it('rejects a malformed URL without quoting it', () => {
    for (const HTTPS_PROXY of ['ftp://me:s3cr3t@a.test', 'http://me:s3cr3t/@a.test', 'http://s3cr3t:1#@a.test']) {
      expect(() => chosen('api.test', { HTTPS_PROXY })).to.throw(/^HTTPS_PROXY must be(?!.*s3cr3t)/);
    }
  });
});
