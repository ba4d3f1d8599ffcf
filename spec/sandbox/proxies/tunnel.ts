import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import type { Tls } from '../credentials.ts';
import { type Proxy, serve } from './serve.ts';

type Settings = { scheme: 'http' | 'https' | 'socks5'; user: string; password: string };

/**
 * Starts a forward proxy that requires a password. It records the requested host, and always connects to the sandbox.
 */
export async function startTunnelProxy(
  sandbox: { server: string; tls: Tls },
  { scheme, user, password }: Settings,
): Promise<Proxy & { targets: string[] }> {
  const targets: string[] = [];

  function open(client: Socket, target: string): void {
    targets.push(target);
    const { hostname, port } = new URL(sandbox.server);
    pipeline(client, connect({ host: hostname, port: Number(port), noDelay: true }), client, () => {});
  }

  function onConnect({ url, headers }: http.IncomingMessage, client: Socket): void {
    client.on('error', () => {});
    if (headers['proxy-authorization'] !== `Basic ${btoa(`${user}:${password}`)}`) {
      return void client.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    }
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    open(client, url!);
  }

  // Implements SOCKS5 (RFC 1928 and 1929) for a target given by host name.
  async function onSocks(client: Socket): Promise<void> {
    const next = async () => (await once(client, 'data'))[0] as Buffer;
    await next();
    client.write(Buffer.of(5, 2));
    const expected = Buffer.of(1, user.length, ...Buffer.from(user), password.length, ...Buffer.from(password));
    if (!expected.equals(await next())) return void client.end(Buffer.of(1, 1));
    client.write(Buffer.of(1, 0));
    const wish = await next();
    client.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    open(client, `${wish.subarray(5, -2).toString()}:${wish.readUInt16BE(wish.length - 2)}`);
  }

  const listener =
    scheme === 'socks5'
      ? createServer((client) => void onSocks(client).catch(() => client.destroy()))
      : (scheme === 'https' ? https.createServer(sandbox.tls) : http.createServer()).on('connect', onConnect);
  const { server, stop } = await serve(listener);
  const userinfo = `${encodeURIComponent(user)}:${encodeURIComponent(password)}`;
  return { server: server.replace('https://', `${scheme}://${userinfo}@`), stop, targets };
}
