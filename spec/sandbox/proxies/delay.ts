import { connect, createServer, type Socket } from 'node:net';
import { type Proxy, serve } from './serve.ts';

// Sockets are half-open, so that one side closing does not drop the bytes still being delivered to it.
const SOCKET_OPTIONS = { noDelay: true, allowHalfOpen: true };

export function startDelayProxy(sandbox: { server: string }, roundTripMs: number): Promise<Proxy> {
  const { hostname, port } = new URL(sandbox.server);
  return serve(
    createServer(SOCKET_OPTIONS, (client) => {
      const upstream = connect({ host: hostname, port: Number(port), ...SOCKET_OPTIONS });
      forward(client, upstream, roundTripMs / 2);
      forward(upstream, client, roundTripMs / 2);
    }),
  );
}

function forward(from: Socket, to: Socket, delayMs: number): void {
  // Timers of one duration fire in the order they were set, which keeps the bytes in order.
  const later = (action: () => void) => setTimeout(action, delayMs);
  from.on('data', (chunk) => later(() => to.write(chunk)));
  from.on('end', () => later(() => to.end()));
  from.on('close', () => later(() => to.destroySoon()));
  // A 'close' event follows, and its handler closes the other socket.
  from.on('error', () => {});
}
