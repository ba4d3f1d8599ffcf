import type { Server, Socket } from 'node:net';
import { listenOnLoopback } from '../loopback.ts';

export type Proxy = { server: string; stop: () => Promise<void> };

export async function serve(listener: Server): Promise<Proxy> {
  const sockets = new Set<Socket>();
  listener.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });
  return {
    server: `https://127.0.0.1:${await listenOnLoopback(listener)}`,
    stop: () =>
      new Promise((resolve) => {
        listener.close(() => resolve());
        for (const socket of sockets) socket.destroy();
      }),
  };
}
