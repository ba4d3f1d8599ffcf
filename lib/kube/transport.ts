import { constants, type ClientHttp2Stream, type IncomingHttpHeaders } from 'node:http2';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { ClusterError, DavitError, messageOf } from '../errors.ts';
import { apiErrorFrom, ApiError, hasStatus } from './api-error.ts';
import type { Credentials, Endpoint } from './kubeconfig.ts';
import { SessionPool } from './sessions.ts';

export interface Request {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly body?: string;
  readonly contentType?: string;
  readonly accept?: string;
}

export interface Response<Body> {
  readonly body: Body;
  /** The server's clock, in milliseconds. */
  readonly date: number;
}

interface Opened {
  readonly stream: ClientHttp2Stream;
  readonly headers: IncomingHttpHeaders;
}

const RETRY_DELAYS_MS = [100, 300, 1000, 2000, 4000];
/** The server gives up on a request after a minute, so a longer silence means that the connection is dead. */
const SILENCE_MS = 70_000;

/** Raw JSON over reused HTTP/2 connections. Every request must be safe to repeat, as transient failures are retried. */
export class Transport {
  readonly #endpoint: Endpoint;
  readonly #warn: (message: string) => void;
  readonly #requests: SessionPool;
  /** Watches and logs last long, so they get connections of their own. */
  readonly #streams: SessionPool;
  readonly #closed = new AbortController();
  #credentials: Promise<Credentials> | undefined;
  #hasAnswered = false;

  constructor(endpoint: Endpoint, warn: (message: string) => void) {
    this.#endpoint = endpoint;
    this.#warn = warn;
    this.#requests = new SessionPool(endpoint.server.origin);
    this.#streams = new SessionPool(endpoint.server.origin);
  }

  async send<Body>(request: Request): Promise<Response<Body>> {
    const { text, headers } = await this.#retrying(async () => {
      const opened = await this.#open(this.#requests, request);
      return { text: await readText(opened), headers: opened.headers };
    });
    return { body: JSON.parse(text) as Body, date: Date.parse(headers.date ?? '') };
  }

  /** The lines of a response as they arrive, until the server ends it or the transport is closed. */
  async *lines(path: string, accept?: string): AsyncGenerator<string> {
    const { stream } = await this.#retrying(() => this.#open(this.#streams, { method: 'GET', path, accept }));
    try {
      yield* createInterface({ input: stream, crlfDelay: Infinity });
    } catch (error) {
      throw this.#connectionError(error);
    } finally {
      stream.close(constants.NGHTTP2_CANCEL);
    }
  }

  close(): void {
    this.#closed.abort(new ClusterError('The connection to the cluster is closed.'));
    this.#requests.close();
    this.#streams.close();
  }

  async #retrying<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (let failures = 0; ; failures++) {
      const credentials = (this.#credentials ??= this.#endpoint.credentials());
      try {
        return await attempt();
      } catch (error) {
        // A token can expire in mid-run. All the requests that find it so share one renewal.
        const mayHaveExpired = hasStatus(error, 401) && failures === 0;
        if (mayHaveExpired && this.#credentials === credentials) this.#credentials = undefined;
        const delay = RETRY_DELAYS_MS[failures];
        if (delay === undefined || !(mayHaveExpired || this.#isTransient(error))) throw this.#connectionError(error);
        await sleep(delay * (0.5 + Math.random()));
      }
    }
  }

  #isTransient(error: unknown): boolean {
    if (this.#closed.signal.aborted) return false;
    // A 500 is usually the user's: the server answers so to a field that it doesn't know.
    if (hasStatus(error, 500)) return error.reason === 'ServerTimeout' || error.message.includes('etcdserver:');
    if (error instanceof ApiError) return [429, 502, 503, 504].includes(error.status);
    // A server that has never answered is more likely misconfigured than restarting.
    return !(error instanceof DavitError) && this.#hasAnswered;
  }

  #connectionError(error: unknown): DavitError {
    if (error instanceof DavitError) return error;
    const cause = (error as Error).cause ?? error;
    return new ClusterError(`Can't reach the cluster at ${this.#endpoint.server.origin}: ${messageOf(cause)}`);
  }

  async #open(pool: SessionPool, { method, path, body, contentType, accept }: Request): Promise<Opened> {
    const credentials = await (this.#credentials ??= this.#endpoint.credentials());
    this.#closed.signal.throwIfAborted();
    const isBrief = pool === this.#requests;
    const requestHeaders = {
      ...credentials.headers,
      ':method': method,
      ':path': this.#endpoint.server.pathname.replace(/\/$/, '') + path,
      'user-agent': 'davit',
      accept: accept ?? 'application/json, */*',
      ...(isBrief && { 'accept-encoding': 'gzip' }),
      ...(body !== undefined && { 'content-type': contentType ?? 'application/json' }),
    };
    const stream = pool.request(requestHeaders, body, credentials.tls);
    if (isBrief) stream.setTimeout(SILENCE_MS, () => stream.session?.destroy(new Error('no answer')));
    const headers = await responseHeaders(stream);
    this.#hasAnswered = true;
    // A warning about a read, such as that a kind is deprecated, is about davit's own lists and not the user's input.
    if (method !== 'GET') warningsIn(headers).forEach((warning) => this.#warn(warning));
    const status = Number(headers[':status']);
    if (status >= 300) throw apiErrorFrom(status, await readText({ stream, headers }), headers['content-type']);
    return { stream, headers };
  }
}

function warningsIn({ warning = '' }: IncomingHttpHeaders): string[] {
  const quoted = [...warning.matchAll(/299 - "((?:[^"\\]|\\.)*)"/g)];
  return quoted.map(([, text = '']) => text.replaceAll(/\\(.)/g, '$1'));
}

function responseHeaders(stream: ClientHttp2Stream): Promise<IncomingHttpHeaders> {
  return new Promise((resolve, reject) => {
    stream.once('response', resolve).on('error', reject);
    stream.once('close', () => reject(new Error('the connection was closed')));
  });
}

async function readText({ stream, headers }: Opened): Promise<string> {
  const chunks = (await stream.toArray()) as Buffer[];
  if (stream.rstCode) throw new Error('the answer was cut short');
  const bytes = Buffer.concat(chunks);
  return (headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes).toString();
}
