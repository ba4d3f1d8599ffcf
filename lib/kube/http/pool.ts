import type { ConnectionOptions } from 'node:tls';
import { untilAborted } from '../../util/concurrency.ts';
import type { Answer, Channel, Message } from './channel.ts';
import { dial, type Dialling } from './dial.ts';
import { http2Channel } from './http2.ts';

interface Member {
  readonly channel: Channel;
  /** A connection keeps the client certificate that it was opened with, so a new one needs a new connection. */
  readonly certificate: string;
}

/** Connections to one server: opened when needed, reused while they last. */
export class Pool {
  readonly #dialling: Dialling;
  #members: Member[] = [];
  #opening: Promise<void> | undefined;

  constructor(dialling: Dialling) {
    this.#dialling = dialling;
    dialling.closed.addEventListener('abort', () => this.#members.forEach(({ channel }) => channel.close()));
  }

  /** `whenConnected` has the last word before the message leaves, however long connecting took. */
  async send(
    tls: ConnectionOptions,
    message: Message,
    whenConnected?: () => Promise<void> | undefined,
  ): Promise<Answer> {
    const deadline = Date.now() + this.#dialling.silenceMs;
    do {
      if (!this.#withRoom(tls)) {
        this.#opening ??= this.#open(tls).finally(() => (this.#opening = undefined));
        await untilAborted(this.#opening, message.signal);
      }
      const permission = whenConnected?.();
      if (permission) await untilAborted(permission, message.signal);
      message.signal.throwIfAborted();
      const channel = this.#withRoom(tls);
      if (channel) return channel.send(message);
    } while (Date.now() < deadline);
    throw new Error('each new connection was closed before it could be used');
  }

  #withRoom(tls: ConnectionOptions): Channel | undefined {
    const wanted = certificateIn(tls);
    return this.#members.find(({ channel, certificate }) => certificate === wanted && channel.hasRoom())?.channel;
  }

  async #open(tls: ConnectionOptions): Promise<void> {
    const { endpoint, silenceMs, closed } = this.#dialling;
    const socket = await dial(this.#dialling, tls, ['h2', 'http/1.1']);
    const another = (): ReturnType<typeof dial> => dial(this.#dialling, tls, ['http/1.1']);
    const channel =
      socket.alpnProtocol === 'h2'
        ? http2Channel(endpoint.server.origin, socket, silenceMs)
        : (await import('./http1.ts')).http1Channel(endpoint.server, socket, another);
    if (closed.aborted) return channel.close();
    const open = this.#members.filter((member) => !member.channel.isClosed());
    this.#members = [...open, { channel, certificate: certificateIn(tls) }];
  }
}

function certificateIn({ cert }: ConnectionOptions): string {
  return cert?.toString() ?? '';
}
