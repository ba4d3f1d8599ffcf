// kubectl's rules are Go's: https://pkg.go.dev/golang.org/x/net/http/httpproxy#Config
import { BlockList, isIP } from 'node:net';
import { InputError } from '../../errors.ts';
import { addressOf, type Address } from './urls.ts';

const SCHEMES = ['http:', 'https:', 'socks5:', 'socks5h:'];
const LOOPBACK = ['127.0.0.0/8', '::1'];

/** Returns the proxy for `server`, if there is one. The kubeconfig's `proxyUrl` overrides the environment. */
export function proxyFor(server: URL, proxyUrl: string | undefined, env: NodeJS.ProcessEnv): URL | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "The kubeconfig's proxy-url");
  const proxy = env.HTTPS_PROXY || env.https_proxy;
  if (!proxy) return undefined;
  const address = addressOf(server);
  const exemptions = [...LOOPBACK, ...(env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',')];
  if (address.host === 'localhost' || exemptions.some((entry) => matchesNoProxy(entry.trim(), address)))
    return undefined;
  return parseProxy(proxy.includes('://') ? proxy : `http://${proxy}`, 'HTTPS_PROXY');
}

function parseProxy(text: string, source: string): URL {
  const url = URL.parse(text);
  // The error doesn't quote the URL, which may hold a password. An @ after the host means that part of a password was
  // parsed as the host.
  if (url?.hostname && SCHEMES.includes(url.protocol) && !`${url.pathname}${url.search}${url.hash}`.includes('@')) {
    return url;
  }
  throw new InputError(`${source} must be an http://, https:// or socks5:// URL, with any password percent-encoded.`);
}

function matchesNoProxy(entry: string, { host, port }: Address): boolean {
  if (entry === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return isInSubnet(host, network, Number(bits));
  const [, bracketed, plain, onlyPort] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  if (onlyPort && Number(onlyPort) !== port) return false;
  const name = bracketed ?? plain ?? entry;
  if (isIP(name) || isIP(host)) return isInSubnet(host, name, isIP(name) === 4 ? 32 : 128);
  // `example.com` covers itself and its subdomains, `.example.com` and `*.example.com` only the subdomains.
  return name !== '' && (host === name || host.endsWith(name.replace(/^(\*?\.)?/, '.')));
}

function isInSubnet(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (version === 0 || version !== isIP(host) || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, family);
  return subnet.check(host, family);
}
