import { Agent, createServer, request } from 'node:https';
import { pipeline } from 'node:stream';
import type { Tls } from '../credentials.ts';
import { type Proxy, serve } from './serve.ts';

/** Starts a gateway like Rancher's, which supports only HTTP/1.1 and serves the cluster under `prefix`. */
export async function startGateway(sandbox: { server: string; tls: Tls }, prefix: string): Promise<Proxy> {
  const agent = new Agent({ ca: sandbox.tls.cert, keepAlive: true });
  const listener = createServer(sandbox.tls, (incoming, outgoing) => {
    const { url = '', method, headers } = incoming;
    if (!url.startsWith(`${prefix}/`)) return void outgoing.writeHead(404).end();
    const relayed = request(sandbox.server + url.slice(prefix.length), { method, headers, agent }, (answer) => {
      outgoing.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      pipeline(answer, outgoing, () => {});
    });
    incoming.pipe(relayed.on('error', () => outgoing.destroy()));
  });
  const proxy = await serve(listener.on('close', () => agent.destroy()));
  return { ...proxy, server: proxy.server + prefix };
}
