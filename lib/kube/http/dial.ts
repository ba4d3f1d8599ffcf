import { once } from 'node:events';
import { isIP } from 'node:net';
import { checkServerIdentity, connect, type ConnectionOptions, type TLSSocket } from 'node:tls';
import type { Endpoint } from '../config/endpoint.ts';
import { addressOf } from './urls.ts';

export interface Dialling {
  readonly endpoint: Endpoint;
  /** How long a connection may take to open, and later to show a sign of life. */
  readonly silenceMs: number;
  readonly closed: AbortSignal;
}

/** A verified TLS connection to the server. Its handshake also settles which of `protocols` it speaks. */
export async function dial(
  { endpoint: { server, proxy }, silenceMs, closed }: Dialling,
  tls: ConnectionOptions,
  protocols: string[],
): Promise<TLSSocket> {
  closed.throwIfAborted();
  const attempt = new AbortController();
  const { signal } = attempt;
  const giveUp = (): void => attempt.abort(new Error(`no connection within ${silenceMs / 1000}s`));
  const timer = setTimeout(giveUp, silenceMs);
  closed.addEventListener('abort', giveUp);
  try {
    const tunnel = proxy && (await (await import('./tunnel.ts')).tunnel(proxy, server, signal));
    const { host, port } = addressOf(server);
    const name = tls.servername ?? host;
    // An address may not be sent as a server name, but the certificate must still be checked against it.
    const identity = isIP(name) ? { servername: '', checkServerIdentity: checkingAgainst(name) } : { servername: name };
    const options = { ...tls, ...identity, host, port, socket: tunnel, ALPNProtocols: protocols, signal };
    const socket = connect(options).setNoDelay();
    await once(socket, 'secureConnect');
    return socket.on('error', () => {}); // The requests on it report the error.
  } catch (error) {
    const reason: unknown = signal.aborted ? signal.reason : error;
    attempt.abort();
    throw reason;
  } finally {
    clearTimeout(timer);
    closed.removeEventListener('abort', giveUp);
  }
}

function checkingAgainst(address: string): ConnectionOptions['checkServerIdentity'] {
  return (_, certificate) => checkServerIdentity(address, certificate);
}
