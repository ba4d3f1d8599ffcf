import { setMaxListeners } from 'node:events';
import { addAbortSignal } from 'node:stream';
import { ClusterError, DavitError, messageOf } from '../../errors.ts';
import { RECORD_PREFIX } from '../../resource/resource.ts';
import { chunksOf, dateOf, readJson, readApiError, warningsOf } from './response.ts';
import type { Response } from './channel.ts';
import type { Endpoint } from '../config/endpoint.ts';
import { isNetworkFault, unreachableError } from './classify-error.ts';
import { linesOf, MAX_LOG_LINE_LENGTH } from './lines.ts';
import { CredentialCache } from '../config/credential-cache.ts';
import { Pool } from './pool.ts';
import { Retrier, type Attempt } from './retry.ts';
import { Throttle } from './throttle.ts';

export interface Request {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly body?: string;
  readonly contentType?: string;
  readonly accept?: string;
  /** Is called before each retry of a write that is unsafe to repeat. If it finds the object, that is the response. */
  readonly findEarlierWrite?: () => Promise<unknown>;
  /** Is awaited just before each attempt is sent, after any time in the queue. It may delay the request, or throw. */
  readonly beforeSend?: () => Promise<void> | undefined;
  /** Receives the server's warnings about a write, instead of the transport's own `warn`. */
  readonly warn?: (message: string) => void;
}

interface JsonResponse<Body> {
  readonly body: Body;
  /** The time on the server's clock, in milliseconds. */
  readonly date: number;
}

interface TransportOptions {
  /** How long a request is retried after its first failure, and how long a non-interactive login plugin may take. */
  readonly retrySeconds?: number;
  /** How long a connection may take to open or to respond to a ping, and how long one watch lasts. */
  readonly silenceSeconds?: number;
  /** How long one attempt at a request may take, up to the last byte of its response. */
  readonly responseSeconds?: number;
  /**
   * Stops all retries and rejects queued requests. A request that is in flight, or starts later, gets a few seconds.
   */
  readonly signal?: AbortSignal;
  /** Keeps a login plugin from reading stdin, even at a terminal. */
  readonly isStdinTaken?: boolean;
}

interface SendOptions {
  readonly pool: Pool;
  readonly timeoutMs: number | undefined;
  readonly signal: AbortSignal;
}

/** The server times a request out after a minute, so a request that takes longer than this has been lost. */
const RESPONSE_SECONDS = 70;
/** A watch that exceeds its `timeoutSeconds` by this factor has been lost. */
const WATCH_MARGIN = 4 / 3;

/** Sends requests to one cluster, through one queue. It retries transient failures, so a request may arrive twice. */
export class Transport {
  readonly #endpoint: Endpoint;
  readonly #warn: (message: string) => void;
  readonly #silenceMs: number;
  readonly #responseMs: number;
  readonly #closed = new AbortController();
  readonly #credentials: CredentialCache;
  readonly #retrier: Retrier;
  readonly #throttle: Throttle;
  readonly #requestPool: Pool;
  /** Watches and logs stay open for a long time, so they use separate connections. */
  readonly #streamPool: Pool;
  readonly #stopped: AbortSignal;

  constructor(endpoint: Endpoint, warn: (message: string) => void, options: TransportOptions = {}) {
    const {
      retrySeconds = 60,
      silenceSeconds = 15,
      responseSeconds = RESPONSE_SECONDS,
      isStdinTaken = false,
    } = options;
    const { signal = new AbortController().signal } = options;
    const closed = this.#closed.signal;
    setMaxListeners(0, closed);
    this.#endpoint = endpoint;
    this.#warn = warn;
    this.#silenceMs = silenceSeconds * 1000;
    this.#responseMs = responseSeconds * 1000;
    this.#stopped = signal;
    this.#credentials = new CredentialCache(endpoint, { seconds: retrySeconds, isStdinTaken, signal: closed });
    this.#retrier = new Retrier(retrySeconds, signal, closed, (error) =>
      warn(`Retrying: ${messageOf(this.#explain(error))}`),
    );
    this.#throttle = new Throttle(retrySeconds);
    signal.addEventListener('abort', () => this.#throttle.rejectWaiting(signal.reason), { signal: closed });
    this.#requestPool = new Pool({ endpoint, silenceMs: this.#silenceMs, closed });
    this.#streamPool = new Pool({ endpoint, silenceMs: this.#silenceMs, closed });
  }

  /** The server's address, without any credentials in its URL. */
  get server(): string {
    const { origin, pathname } = this.#endpoint.server;
    return origin + pathname.replace(/\/+$/, '');
  }

  /** How long the server has been unreachable. It is 0 if the last request got a response. */
  get unreachableSeconds(): number {
    return Math.round(this.#retrier.silentMs / 1000);
  }

  send<Body>(request: Request): Promise<JsonResponse<Body>> {
    const sendOnce = async ({ signal }: Attempt): Promise<JsonResponse<Body>> => {
      const response = await this.#open(request, { pool: this.#requestPool, timeoutMs: this.#responseMs, signal });
      return { body: (await readJson(response)) as Body, date: dateOf(response) };
    };
    // The lock is stored in the release's record, and its renewals must not wait behind other requests.
    if (request.path.includes(`/configmaps/${RECORD_PREFIX}`)) {
      return this.#throttle.runUrgently(() => this.#withRetries(sendOnce));
    }
    return this.#withRetries(async (attempt) => {
      // This runs outside the queue, because it makes requests of its own and could otherwise deadlock.
      const stored = attempt.isRetry ? await request.findEarlierWrite?.() : undefined;
      if (stored) return { body: stored as Body, date: Date.now() };
      return this.#throttle.run(request.path, attempt, () => sendOnce(attempt));
    });
  }

  /** Yields the lines of a log without following it. A line of several megabytes is truncated. */
  lines(path: string): AsyncGenerator<string> {
    return linesOf(this.#streamLog(path, this.#responseMs, this.#closed.signal), MAX_LOG_LINE_LENGTH);
  }

  /** Yields the text of a log as it arrives. A container may be silent for hours, so only `signal` limits the time. */
  followLog(path: string, signal: AbortSignal): AsyncGenerator<string> {
    return this.#streamLog(path, undefined, signal);
  }

  /**
   * Yields the lines of one watch. The caller resumes it when it ends. The server is asked to end it soon, because a
   * gateway can drop a watch and still respond to pings, which looks like a watch with no events.
   */
  watch(path: string, signal: AbortSignal, seconds = Math.ceil(this.#silenceMs / 1000)): AsyncGenerator<string> {
    const request = { method: 'GET', path: `${path}&timeoutSeconds=${seconds}` } as const;
    const timeoutMs = Math.max(this.#silenceMs, seconds * 1000) * WATCH_MARGIN;
    // A watch counts against the server's limits only while it starts, so it holds a slot only that long.
    const open = (attempt: Attempt): Promise<Response> =>
      this.#throttle.run(path, attempt, () =>
        this.#open(request, { pool: this.#streamPool, timeoutMs, signal: attempt.signal }),
      );
    return linesOf(this.#stream(open, signal), Infinity);
  }

  /** Redacts the credentials from text that came from the server. */
  redact(text: string): string {
    return this.#credentials.redact(text);
  }

  close(): void {
    this.#closed.abort(new ClusterError('The connection to the cluster is closed.'));
  }

  #streamLog(path: string, timeoutMs: number | undefined, until: AbortSignal): AsyncGenerator<string> {
    const open = (attempt: Attempt): Promise<Response> =>
      this.#throttle.openLog(attempt, () =>
        this.#open({ method: 'GET', path }, { pool: this.#streamPool, timeoutMs, signal: attempt.signal }),
      );
    return this.#stream(open, until);
  }

  async *#stream(open: (attempt: Attempt) => Promise<Response>, until: AbortSignal): AsyncGenerator<string> {
    const { body } = await this.#withRetries(open, until);
    try {
      yield* chunksOf(addAbortSignal(until, body));
    } catch (error) {
      if (!until.aborted && isNetworkFault(error)) this.#retrier.noteOutage();
      throw this.#explain(error, until);
    } finally {
      body.destroy();
    }
  }

  #withRetries<Result>(attempt: (attempt: Attempt) => Promise<Result>, cancelled?: AbortSignal): Promise<Result> {
    return this.#retrier.run(attempt, cancelled).catch((error: unknown) => {
      throw this.#explain(error, cancelled);
    });
  }

  /** Turns a network fault, or the cancellation of a stream, into a ClusterError. Returns any other error unchanged. */
  #explain(error: unknown, cancelled?: AbortSignal): unknown {
    if (error instanceof DavitError || error === this.#stopped.reason) return error;
    const isCancellation = cancelled?.aborted && error === cancelled.reason;
    if (!isNetworkFault(error) && !isCancellation) return error;
    return unreachableError(this.#endpoint, error, this.#credentials.redact);
  }

  /**
   * Sends a request and returns once the headers arrive. Credentials can be revoked early, so after a 401 it tries once
   * more with new ones.
   */
  async #open(request: Request, options: SendOptions, mayRefresh = true): Promise<Response> {
    const { method, path, body, contentType, accept } = request;
    const { pool, timeoutMs, signal } = options;
    const credentials = await this.#credentials.get(signal);
    const headers = {
      'user-agent': 'davit',
      accept: accept ?? 'application/json, */*',
      ...credentials.headers,
      ...(pool === this.#requestPool && { 'accept-encoding': 'gzip' }),
      ...(body !== undefined && { 'content-type': contentType ?? 'application/json' }),
    };
    const prefix = this.#endpoint.server.pathname.replace(/\/+$/, '');
    const httpRequest = { method, path: prefix + path, headers, body, timeoutMs, signal };
    const response = await pool.send(credentials.tls, httpRequest, request.beforeSend);
    // Warnings about reads, such as a deprecated kind, concern davit's own lists and not the user's input.
    if (method !== 'GET') {
      const warn = request.warn ?? this.#warn;
      for (const warning of warningsOf(response)) warn(`The server warns: ${this.redact(warning)}`);
    }
    if (response.status < 300) return response;
    const apiError = await readApiError(response, this.#credentials.redact);
    if (apiError.status !== 401 || !mayRefresh) throw apiError;
    this.#credentials.discard(credentials);
    return this.#open(request, options, false);
  }
}
