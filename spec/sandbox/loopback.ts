import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';

export async function listenOnLoopback(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

export async function freePorts(): Promise<{ etcd: number; etcdPeer: number; api: number }> {
  // Hold all the ports at once, so that they are distinct.
  const servers = [createServer(), createServer(), createServer()];
  const [etcd, etcdPeer, api] = await Promise.all(servers.map(listenOnLoopback));
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return { etcd: etcd!, etcdPeer: etcdPeer!, api: api! };
}
