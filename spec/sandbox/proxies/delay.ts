import { connect, createServer, type Socket } from 'node:net';
import { type Proxy, serve } from './serve.ts';

// Half-open, so that one side's end doesn't cut off the bytes still on their way to it.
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
  // 'close' follows, and passes the failure on.
  from.on('error', () => {});
}
