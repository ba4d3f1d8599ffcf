import { setMaxListeners } from 'node:events';
import { addAbortSignal } from 'node:stream';
import { ClusterError, DavitError, messageOf } from '../../errors.ts';
import { RECORD_PREFIX } from '../../resource/resource.ts';
import { chunksOf, dateOf, jsonIn, refusalIn, warningsIn } from './response.ts';
import type { Answer } from './channel.ts';
import type { Endpoint } from '../config/endpoint.ts';
import { unreachable } from './classify-error.ts';
import { linesOf, MAX_LOG_LINE_LENGTH } from './lines.ts';
import { Login } from '../config/credential-cache.ts';
import { Pool } from './pool.ts';
import { Retrier, type Attempt } from './retry.ts';
import { Throttle } from './throttle.ts';

export interface Request {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly body?: string;
  readonly contentType?: string;
  readonly accept?: string;
  /** For a write that is not safe to repeat. It is asked before each retry, and what it finds is taken for the answer. */
  readonly findLanded?: () => Promise<unknown>;
  /** Awaited just before each attempt is sent, after any time in the queue. It may hold the request back, or throw. */
  readonly beforeSend?: () => Promise<void> | undefined;
  /** Receives the server's warnings about a write, in place of the transport's own listener. */
  readonly warn?: (message: string) => void;
}

export interface Response<Body> {
  readonly body: Body;
  /** The server's clock, in milliseconds. */
  readonly date: number;
}

interface TransportOptions {
  /** How long one request is retried after its first failure, and how long an unattended login plugin may take. */
  readonly patienceSeconds?: number;
  /** How long a connection may take to open, or show no sign of life, and how long one watch lasts. */
  readonly silenceSeconds?: number;
  /** How long one attempt at a request may take, up to the last byte of its answer. */
  readonly answerSeconds?: number;
  /** Ends all retrying, and drops queued requests. A request that is under way, or is made later, still gets a few seconds. */
  readonly signal?: AbortSignal;
  /** Keeps a login plugin from reading stdin, even at a terminal. */
  readonly isStdinTaken?: boolean;
}

interface Route {
  readonly pool: Pool;
  readonly timeoutMs: number | undefined;
  readonly signal: AbortSignal;
}

/** The server gives up on a request after a minute, so one that takes longer is lost. */
const ANSWER_SECONDS = 70;
/** A watch that outlives the time that it asked for by this factor is lost. */
const WATCH_MARGIN = 4 / 3;

/** Raw JSON over reused connections. Transient failures are retried, so a request may arrive more than once. */
export class Transport {
  readonly #endpoint: Endpoint;
  readonly #warn: (message: string) => void;
  readonly #silenceMs: number;
  readonly #answerMs: number;
  readonly #closed = new AbortController();
  readonly #login: Login;
  readonly #retrier: Retrier;
  readonly #throttle: Throttle;
  readonly #requests: Pool;
  /** Watches and logs last long, so they get connections of their own. */
  readonly #streams: Pool;
  readonly #stopped: AbortSignal;

  constructor(endpoint: Endpoint, warn: (message: string) => void, options: TransportOptions = {}) {
    const { patienceSeconds = 60, silenceSeconds = 15, answerSeconds = ANSWER_SECONDS, isStdinTaken = false } = options;
    const { signal = new AbortController().signal } = options;
    const closed = this.#closed.signal;
    setMaxListeners(0, closed);
    this.#endpoint = endpoint;
    this.#warn = warn;
    this.#silenceMs = silenceSeconds * 1000;
    this.#answerMs = answerSeconds * 1000;
    this.#stopped = signal;
    this.#login = new Login(endpoint, { seconds: patienceSeconds, isStdinTaken, signal: closed });
    this.#retrier = new Retrier(patienceSeconds, signal, closed, (error) =>
      warn(`Retrying: ${messageOf(this.#explained(error))}`),
    );
    this.#throttle = new Throttle(patienceSeconds);
    signal.addEventListener('abort', () => this.#throttle.rejectWaiting(signal.reason), { signal: closed });
    this.#requests = new Pool({ endpoint, silenceMs: this.#silenceMs, closed });
    this.#streams = new Pool({ endpoint, silenceMs: this.#silenceMs, closed });
  }

  send<Body>(request: Request): Promise<Response<Body>> {
    const exchange = async ({ signal }: Attempt): Promise<Response<Body>> => {
      const answer = await this.#open(request, { pool: this.#requests, timeoutMs: this.#answerMs, signal });
      return { body: (await jsonIn(answer)) as Body, date: dateOf(answer) };
    };
    // The release's record holds the lock, whose renewals can't wait behind other requests.
    if (request.path.includes(`/configmaps/${RECORD_PREFIX}`)) {
      return this.#throttle.runUrgently(() => this.#retrying(exchange));
    }
    return this.#retrying(async (attempt) => {
      // This comes before the queue, because it makes requests of its own.
      const landed = attempt.isRetry && (await request.findLanded?.());
      if (landed) return { body: landed as Body, date: Date.now() };
      return this.#throttle.run(request.path, attempt, () => exchange(attempt));
    });
  }

  /** The lines of a log that is not followed. A line of several megabytes loses its end. */
  lines(path: string): AsyncGenerator<string> {
    return linesOf(this.#log(path, this.#answerMs, this.#closed.signal), MAX_LOG_LINE_LENGTH);
  }

  /** The text of a log as it arrives. A container may be silent for hours, so the deadline is up to `signal`. */
  followLog(path: string, signal: AbortSignal): AsyncGenerator<string> {
    return this.#log(path, undefined, signal);
  }

  /**
   * The lines of one watch, which the caller resumes when it ends. The server is asked to end it soon, because a
   * gateway can lose a watch and still answer pings, and that looks like a watch on which nothing happens.
   */
  watch(path: string, signal: AbortSignal, seconds = Math.ceil(this.#silenceMs / 1000)): AsyncGenerator<string> {
    const request = { method: 'GET', path: `${path}&timeoutSeconds=${seconds}` } as const;
    const timeoutMs = Math.max(this.#silenceMs, seconds * 1000) * WATCH_MARGIN;
    // A watch counts against the server's limits only while it starts, so it holds a slot only that long.
    const open = (attempt: Attempt): Promise<Answer> =>
      this.#throttle.run(path, attempt, () =>
        this.#open(request, { pool: this.#streams, timeoutMs, signal: attempt.signal }),
      );
    return linesOf(this.#stream(open, signal), Infinity);
  }

  /** Takes the credentials out of text that came from the server. */
  redact(text: string): string {
    return this.#login.redact(text);
  }

  close(): void {
    this.#closed.abort(new ClusterError('The connection to the cluster is closed.'));
  }

  /** API Priority and Fairness doesn't limit logs, so they skip the queue. */
  #log(path: string, timeoutMs: number | undefined, until: AbortSignal): AsyncGenerator<string> {
    const open = ({ signal }: Attempt): Promise<Answer> =>
      this.#open({ method: 'GET', path }, { pool: this.#streams, timeoutMs, signal });
    return this.#stream(open, until);
  }

  async *#stream(open: (attempt: Attempt) => Promise<Answer>, until: AbortSignal): AsyncGenerator<string> {
    const { body } = await this.#retrying(open, until);
    try {
      yield* chunksOf(addAbortSignal(until, body));
    } catch (error) {
      if (!until.aborted) this.#retrier.noteOutage();
      throw this.#explained(error);
    } finally {
      body.destroy();
    }
  }

  #retrying<Result>(attempt: (attempt: Attempt) => Promise<Result>, cancelled?: AbortSignal): Promise<Result> {
    return this.#retrier.run(attempt, cancelled).catch((error: unknown) => {
      throw this.#explained(error);
    });
  }

  #explained(error: unknown): unknown {
    if (error instanceof DavitError || error === this.#stopped.reason) return error;
    return unreachable(this.#endpoint, error, this.#login.redact);
  }

  /** Credentials can expire before their time, so a 401 is put to the test of new ones. */
  async #open(request: Request, route: Route, mayRenew = true): Promise<Answer> {
    const { method, path, body, contentType, accept } = request;
    const { pool, timeoutMs, signal } = route;
    const credentials = await this.#login.credentials(signal);
    const headers = {
      'user-agent': 'davit',
      accept: accept ?? 'application/json, */*',
      ...credentials.headers,
      ...(pool === this.#requests && { 'accept-encoding': 'gzip' }),
      ...(body !== undefined && { 'content-type': contentType ?? 'application/json' }),
    };
    const prefix = this.#endpoint.server.pathname.replace(/\/+$/, '');
    const message = { method, path: prefix + path, headers, body, timeoutMs, signal };
    const isWrite = method !== 'GET';
    const answer = await pool.send(credentials.tls, message, request.beforeSend);
    // A warning about a read, such as that a kind is deprecated, is about davit's own lists and not the user's input.
    if (isWrite)
      warningsIn(answer).forEach((warning) =>
        (request.warn ?? this.#warn)(`The server warns: ${this.redact(warning)}`),
      );
    if (answer.status < 300) return answer;
    const refusal = await refusalIn(answer, this.#login.redact);
    if (refusal.status !== 401 || !mayRenew) throw refusal;
    this.#login.discard(credentials);
    return this.#open(request, route, false);
  }
}
