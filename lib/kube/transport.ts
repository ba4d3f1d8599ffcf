import { setMaxListeners } from 'node:events';
import { addAbortSignal } from 'node:stream';
import { ClusterError, DavitError, messageOf } from '../errors.ts';
import { dateOf, jsonIn, linesOf, refusalIn, warningsIn } from './answers.ts';
import type { Answer } from './channel.ts';
import type { Endpoint } from './endpoint.ts';
import { unreachable } from './failures.ts';
import { Login } from './login.ts';
import { Pool } from './pool.ts';
import { Retrier } from './retrier.ts';

export interface Request {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly body?: string;
  readonly contentType?: string;
  readonly accept?: string;
  /** For a write that is not safe to repeat. It is asked before each retry, and what it finds is taken for the answer. */
  readonly findLanded?: () => Promise<unknown>;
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
  /** Ends all retrying. A request that is under way, or is made later, still gets a few seconds. */
  readonly signal?: AbortSignal;
  /** Keeps a login plugin from reading stdin, even at a terminal. */
  readonly isStdinTaken?: boolean;
}

interface Route {
  readonly pool: Pool;
  readonly idleMs: number;
  readonly signal: AbortSignal;
}

/** The server gives up on a request after a minute, so a longer silence means that the request is lost. */
const ANSWER_MS = 70_000;
/** A watch that outlives the time that it asked for by this factor is lost. */
const WATCH_MARGIN = 4 / 3;

/** Raw JSON over reused connections. Transient failures are retried, so a request may arrive more than once. */
export class Transport {
  /** Awaited before each attempt at a write, retries included. It may hold the write back, or throw. */
  beforeWrite: ((request: Request) => Promise<void>) | undefined;
  readonly #endpoint: Endpoint;
  readonly #warn: (message: string) => void;
  readonly #silenceMs: number;
  readonly #closed = new AbortController();
  readonly #login: Login;
  readonly #retrier: Retrier;
  readonly #requests: Pool;
  /** Watches and logs last long, so they get connections of their own. */
  readonly #streams: Pool;
  readonly #stopped: AbortSignal;

  constructor(endpoint: Endpoint, warn: (message: string) => void, options: TransportOptions = {}) {
    const { patienceSeconds = 60, silenceSeconds = 15, isStdinTaken = false } = options;
    const { signal = new AbortController().signal } = options;
    const closed = this.#closed.signal;
    setMaxListeners(0, closed);
    this.#endpoint = endpoint;
    this.#warn = warn;
    this.#silenceMs = silenceSeconds * 1000;
    this.#stopped = signal;
    this.#login = new Login(endpoint, { seconds: patienceSeconds, isStdinTaken, signal: closed });
    this.#retrier = new Retrier(patienceSeconds, signal, closed, (error) =>
      warn(`Retrying: ${messageOf(this.#explained(error))}`),
    );
    this.#requests = new Pool({ endpoint, silenceMs: this.#silenceMs, closed });
    this.#streams = new Pool({ endpoint, silenceMs: this.#silenceMs, closed });
  }

  send<Body>(request: Request): Promise<Response<Body>> {
    let attempts = 0;
    return this.#retrying(async (signal) => {
      const landed = attempts++ > 0 && (await request.findLanded?.());
      if (landed) return { body: landed as Body, date: Date.now() };
      const answer = await this.#open(request, { pool: this.#requests, idleMs: ANSWER_MS, signal });
      return { body: (await jsonIn(answer)) as Body, date: dateOf(answer) };
    });
  }

  /** The lines of a response as they arrive, until the server ends it or the transport is closed. */
  lines(path: string): AsyncGenerator<string> {
    // A log that is followed may rightly be silent for hours.
    const idleMs = path.includes('follow=true') ? 0 : ANSWER_MS;
    return this.#lines({ method: 'GET', path }, idleMs, this.#closed.signal);
  }

  /**
   * The lines of one watch, which the caller resumes when it ends. The server is asked to end it soon, because a
   * gateway can lose a watch and still answer pings, and that looks like a watch on which nothing happens.
   */
  watch(path: string, signal: AbortSignal, seconds = Math.ceil(this.#silenceMs / 1000)): AsyncGenerator<string> {
    const timed = `${path}&timeoutSeconds=${seconds}`;
    return this.#lines({ method: 'GET', path: timed }, this.#silenceMs * WATCH_MARGIN, signal);
  }

  /** Takes the credentials out of text that came from the server. */
  redact(text: string): string {
    return this.#login.redact(text);
  }

  close(): void {
    this.#closed.abort(new ClusterError('The connection to the cluster is closed.'));
  }

  async *#lines(request: Request, idleMs: number, until: AbortSignal): AsyncGenerator<string> {
    const { body } = await this.#retrying((signal) => this.#open(request, { pool: this.#streams, idleMs, signal }));
    try {
      yield* linesOf(addAbortSignal(until, body));
    } catch (error) {
      if (!until.aborted) this.#retrier.noteOutage();
      throw this.#explained(error);
    } finally {
      body.destroy();
    }
  }

  #retrying<Result>(attempt: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    return this.#retrier.run(attempt).catch((error: unknown) => {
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
    const { pool, idleMs, signal } = route;
    const credentials = await this.#login.credentials(signal);
    const headers = {
      'user-agent': 'davit',
      accept: accept ?? 'application/json, */*',
      ...credentials.headers,
      ...(pool === this.#requests && { 'accept-encoding': 'gzip' }),
      ...(body !== undefined && { 'content-type': contentType ?? 'application/json' }),
    };
    const prefix = this.#endpoint.server.pathname.replace(/\/+$/, '');
    const message = { method, path: prefix + path, headers, body, idleMs, signal };
    const isWrite = method !== 'GET';
    const answer = await pool.send(
      credentials.tls,
      message,
      isWrite ? this.beforeWrite?.bind(null, request) : undefined,
    );
    // A warning about a read, such as that a kind is deprecated, is about davit's own lists and not the user's input.
    if (isWrite) warningsIn(answer).forEach((warning) => this.#warn(`The server warns: ${this.redact(warning)}`));
    if (answer.status < 300) return answer;
    const refusal = await refusalIn(answer, this.#login.redact);
    if (refusal.status !== 401 || !mayRenew) throw refusal;
    this.#login.discard(credentials);
    return this.#open(request, route, false);
  }
}
