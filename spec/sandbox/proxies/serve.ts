import type { Server, Socket } from 'node:net';
import { listenOnLoopback } from '../loopback.ts';

/** `disconnect` drops the current connections, and leaves the proxy listening. */
export type Proxy = { server: string; disconnect: () => void; stop: () => Promise<void> };

export async function serve(listener: Server): Promise<Proxy> {
  const sockets = new Set<Socket>();
  listener.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });
  const disconnect = () => sockets.forEach((socket) => socket.destroy());
  return {
    server: `https://127.0.0.1:${await listenOnLoopback(listener)}`,
    disconnect,
    stop: () =>
      new Promise((resolve) => {
        listener.close(() => resolve());
        disconnect();
      }),
  };
}
