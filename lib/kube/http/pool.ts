import { once } from 'node:events';
import { isIP } from 'node:net';
import { checkServerIdentity, connect, type ConnectionOptions, type TLSSocket } from 'node:tls';
import { setImmediate } from 'node:timers/promises';
import { untilAborted } from '../../util/concurrency.ts';
import type { Endpoint } from '../config/endpoint.ts';
import type { Channel, HttpRequest, Response } from './channel.ts';
import { NetworkError } from './classify-error.ts';
import { addressOf } from './urls.ts';

interface PoolOptions {
  readonly endpoint: Endpoint;
  /** How long a connection may take to open, and later to respond to a ping. */
  readonly silenceMs: number;
  readonly closed: AbortSignal;
}

interface Connection {
  readonly channel: Channel;
  /** The client certificate that the connection was opened with. A new certificate needs a new connection. */
  readonly certificate: string;
}

/** Opens connections to one server as they are needed, and reuses them. */
export class Pool {
  readonly #options: PoolOptions;
  #connections: Connection[] = [];
  #opening: Promise<void> | undefined;

  constructor(options: PoolOptions) {
    this.#options = options;
    options.closed.addEventListener('abort', () => this.#connections.forEach(({ channel }) => channel.close()));
  }

  /** Sends a request. `beforeSend` is awaited after connecting, so that its check is recent however long that took. */
  async send(
    tls: ConnectionOptions,
    request: HttpRequest,
    beforeSend?: () => Promise<void> | undefined,
  ): Promise<Response> {
    const deadline = Date.now() + this.#options.silenceMs;
    do {
      if (!this.#availableChannel(tls)) {
        this.#opening ??= this.#open(tls).finally(() => (this.#opening = undefined));
        await untilAborted(this.#opening, request.signal);
      }
      const check = beforeSend?.();
      if (check) await untilAborted(check, request.signal);
      request.signal.throwIfAborted();
      const channel = this.#availableChannel(tls);
      if (channel) return channel.send(request);
    } while (Date.now() < deadline);
    throw new NetworkError('each new connection was closed before it could be used');
  }

  #availableChannel(tls: ConnectionOptions): Channel | undefined {
    const wanted = certificateOf(tls);
    return this.#connections.find(({ channel, certificate }) => certificate === wanted && channel.hasRoom())?.channel;
  }

  async #open(tls: ConnectionOptions): Promise<void> {
    const { endpoint, silenceMs, closed } = this.#options;
    // Node's HTTP/2 module takes 10 ms to load, which fits into the handshake's round trip.
    const [socket, { http2Channel }] = await Promise.all([
      dial(this.#options, tls, ['h2', 'http/1.1']),
      setImmediate().then(() => import('./http2.ts')),
    ]);
    const dialAgain = (): Promise<TLSSocket> => dial(this.#options, tls, ['http/1.1']);
    const channel =
      socket.alpnProtocol === 'h2'
        ? http2Channel(endpoint.server.origin, socket, silenceMs)
        : (await import('./http1.ts')).http1Channel(endpoint.server, socket, dialAgain);
    if (closed.aborted) return channel.close();
    const stillOpen = this.#connections.filter((connection) => !connection.channel.isClosed());
    this.#connections = [...stillOpen, { channel, certificate: certificateOf(tls) }];
  }
}

/** Opens a verified TLS connection to the server. The handshake also chooses one of `protocols`. */
async function dial(
  { endpoint: { server, proxy }, silenceMs, closed }: PoolOptions,
  tls: ConnectionOptions,
  protocols: string[],
): Promise<TLSSocket> {
  closed.throwIfAborted();
  const attempt = new AbortController();
  const { signal } = attempt;
  const giveUp = (): void => attempt.abort(new NetworkError(`no connection within ${silenceMs / 1000}s`));
  const timer = setTimeout(giveUp, silenceMs);
  closed.addEventListener('abort', giveUp);
  try {
    const tunnel = proxy && (await (await import('./tunnel.ts')).openTunnel(proxy, server, signal));
    const { host, port } = addressOf(server);
    const identity = identityOptions(tls.servername ?? host);
    const options = { ...tls, ...identity, host, port, socket: tunnel, ALPNProtocols: protocols, signal };
    const socket = connect(options).setNoDelay();
    await once(socket, 'secureConnect');
    return socket.on('error', () => {}); // The requests on the socket report the error.
  } catch (error) {
    const reason: unknown = signal.aborted ? signal.reason : error;
    attempt.abort();
    throw reason;
  } finally {
    clearTimeout(timer);
    closed.removeEventListener('abort', giveUp);
  }
}

/**
 * Returns the options that verify the certificate against `name`. TLS forbids sending an IP address as the SNI name.
 */
function identityOptions(name: string): ConnectionOptions {
  if (!isIP(name)) return { servername: name };
  return { servername: '', checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate) };
}

function certificateOf({ cert }: ConnectionOptions): string {
  return cert?.toString() ?? '';
}
