import { once } from 'node:events';
import { request as plainRequest, type IncomingMessage } from 'node:http';
import { request as secureRequest } from 'node:https';
import { isIP, type Socket } from 'node:net';
import { ClusterError } from '../../errors.ts';
import { addressOf, basicCredentialsIn } from './urls.ts';

/** A connection to `server` through a proxy, which also resolves the server's name. */
export async function tunnel(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  if (proxy.protocol.startsWith('socks')) return (await import('./socks.ts')).socksTunnel(proxy, server, signal);
  const target = `${server.hostname}:${addressOf(server).port}`;
  const basic = basicCredentialsIn(proxy);
  const headers = { host: target, ...(basic && { 'proxy-authorization': `Basic ${basic}` }) };
  const { host, port } = addressOf(proxy);
  // Left to itself, Node would check the proxy's certificate against the Host header, which names the server.
  const options = { host, port, servername: isIP(host) ? '' : host, method: 'CONNECT', path: target, headers, signal };
  const request = (proxy.protocol === 'https:' ? secureRequest : plainRequest)({ ...options, agent: false });
  const [{ statusCode = 0 }, socket] = (await once(request.end(), 'connect')) as [IncomingMessage, Socket];
  if (statusCode === 200) return socket;
  socket.destroy();
  if (statusCode === 429 || statusCode >= 500) throw new Error(`the proxy answered with status ${statusCode}`);
  const advice = statusCode === 407 ? 'Check the user and password in its URL.' : 'NO_PROXY can exempt the server.';
  throw new ClusterError(`The proxy at ${proxy.host} refuses to reach ${target}, with status ${statusCode}. ${advice}`);
}
