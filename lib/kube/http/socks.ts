import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { SocksClient } from 'socks';
import { ClusterError, messageOf } from '../../errors.ts';
import { addressOf, userinfoOf } from './urls.ts';

export async function socksTunnel(proxy: URL, server: URL, signal: AbortSignal): Promise<Socket> {
  const { username: userId, password } = userinfoOf(proxy);
  // The library's own socket could not be aborted.
  const socket = connect({ ...addressOf(proxy), signal });
  await once(socket, 'connect');
  await SocksClient.createConnection({
    command: 'connect',
    proxy: { ...addressOf(proxy), type: 5, userId, password },
    destination: addressOf(server),
    existing_socket: socket,
  }).catch((error: unknown) => {
    if (!/authentication/i.test(messageOf(error))) throw error;
    throw new ClusterError(
      `The proxy at ${proxy.host} refuses to let davit in. Check the user and password in its URL.`,
    );
  });
  return socket;
}
