import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { connect, isIP, type Socket } from 'node:net';
import { ClusterError } from '../../errors.ts';
import { NetworkError } from './classify-error.ts';
import { addressOf, basicCredentialsOf, userinfoOf } from './urls.ts';

const CHECK_PASSWORD = 'Check the user and password in its URL.';

/** Opens a TCP connection to `server` through a proxy. The proxy resolves the server's name. */
export function openTunnel(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  return proxy.protocol.startsWith('socks') ? socksTunnel(proxy, server, signal) : httpTunnel(proxy, server, signal);
}

async function httpTunnel(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  const target = `${server.hostname}:${addressOf(server).port}`;
  const basic = basicCredentialsOf(proxy);
  const headers = { host: target, ...(basic && { 'proxy-authorization': `Basic ${basic}` }) };
  const { host, port } = addressOf(proxy);
  // Without `servername`, Node would check the proxy's certificate against the Host header, which names the server.
  const options = { host, port, servername: isIP(host) ? '' : host, method: 'CONNECT', path: target, headers, signal };
  const request = (proxy.protocol === 'https:' ? httpsRequest : httpRequest)({ ...options, agent: false });
  const [{ statusCode = 0 }, socket] = (await once(request.end(), 'connect')) as [IncomingMessage, Socket];
  if (statusCode === 200) return socket;
  socket.destroy();
  if (statusCode === 429 || statusCode >= 500) throw new NetworkError(`the proxy responded with status ${statusCode}`);
  const advice = statusCode === 407 ? CHECK_PASSWORD : 'To connect directly, add the server to NO_PROXY.';
  throw new ClusterError(
    `The proxy at ${proxy.host} rejected the connection to ${target} with status ${statusCode}. ${advice}`,
  );
}

async function socksTunnel(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  const { SocksClient, SocksClientError } = await import('socks');
  const { username: userId, password } = userinfoOf(proxy);
  // A socket that the library opened itself could not be aborted.
  const socket = connect({ ...addressOf(proxy), signal });
  await once(socket, 'connect');
  await SocksClient.createConnection({
    command: 'connect',
    proxy: { ...addressOf(proxy), type: 5, userId, password },
    destination: addressOf(server),
    existing_socket: socket,
  }).catch((error: unknown) => {
    if (!(error instanceof SocksClientError)) throw error;
    if (!/authentication/i.test(error.message)) throw new NetworkError(error.message);
    throw new ClusterError(`The proxy at ${proxy.host} rejected davit's credentials. ${CHECK_PASSWORD}`);
  });
  return socket;
}
