import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { ClusterError, messageOf } from '../../errors.ts';
import type { Backpressure, RunEvent } from '../../events.ts';
import { ApiError } from '../../kube/api-error.ts';
import { LineSplitter, MAX_LOG_LINE_LENGTH, splitAtReturns } from '../../kube/http/lines.ts';
import { backoffMs } from '../../kube/http/retry.ts';
import { objectPath, type Parameters, withQuery } from '../../kube/paths.ts';
import type { Redact } from '../../redaction/redactor.ts';
import { nameOf } from '../../resource/identity.ts';
import type { Reference } from '../../resource/resource.ts';
import type { Observer } from '../observer.ts';
import { type LogLine, parseLogLine, redactLogLine } from './log-line.ts';
import { LogPosition } from './log-position.ts';

/** Once the container has ended, a response that sends nothing for this long is aborted. */
const SILENCE_MS = 10_000;
/** Once the container has ended, davit gives up after this many requests in a row, or this long, without a new line. */
const MAX_EMPTY_READS = 4;
const MAX_NO_PROGRESS_MS = 15_000;
/**
 * How long to wait for the pod's status. A response usually ends because the container did, which shows a moment later.
 */
const STATUS_LAG_MS = 2000;
/** How long to emit lines before yielding to the event loop, so that a large log can't delay the lock's renewal. */
const MAX_BUSY_MS = 50;

/** Emits the log of one run of one container. Resumes it if the stream breaks, and warns about any missing lines. */
export class ContainerLog {
  readonly #observer: Observer;
  readonly #pod: Reference;
  readonly #container: string;
  readonly #position = new LogPosition();
  readonly #ended = new AbortController();
  readonly #stopped = new AbortController();
  #restartsSince = 0;
  /** A last line without a newline. It is held back until the log is known to end there: it may hold half a secret. */
  #unfinished: LogLine | undefined;
  #silence: NodeJS.Timeout | undefined;
  #isPaused = false;
  #busySince = 0;

  constructor(observer: Observer, pod: Reference, container: string) {
    this.#observer = observer;
    this.#pod = pod;
    this.#container = container;
  }

  get hasEnded(): boolean {
    return this.#ended.signal.aborted;
  }

  /** Records that this run of the container has ended, and how many restarts have followed it. */
  noteEnd(restartsSince: number): void {
    this.#restartsSince = restartsSince;
    if (!this.hasEnded) this.#silence?.refresh();
    this.#ended.abort();
  }

  /** Streams the log. Resolves when it is complete, or after a warning that it is not. */
  async stream(redactor: Promise<Redact>): Promise<void> {
    try {
      await this.#readToEnd(await redactor);
      this.#stopped.abort();
    } catch (error) {
      this.stop(messageOf(error));
    }
  }

  /** Stops reading. If the log is incomplete, emits a warning with this reason. */
  stop(reason: string): void {
    if (this.#stopped.signal.aborted) return;
    this.#stopped.abort();
    const { lines } = this.#position;
    if (lines === 0) this.#warn(`can't read the logs of ${this.#container}: ${reason}`);
    else
      this.#warn(`the log of ${this.#container} is incomplete, and anything after line ${lines} is missing: ${reason}`);
  }

  async #readToEnd(redact: Redact): Promise<void> {
    let emptyReads = 0;
    let progressAt = Date.now();
    for (;;) {
      const { hasEnded: hadEnded } = this;
      const linesBefore = this.#position.lines;
      const failure = await this.#readMore(redact).then(() => undefined, throwUnlessRetryable);
      const hasProgressed = this.#position.lines > linesBefore;
      // The API server also ends a response cleanly when it loses the kubelet, so check that the log is complete.
      if (!failure && (await this.#isComplete(hadEnded && !hasProgressed))) break;
      if (hasProgressed || !hadEnded) {
        emptyReads = 0;
        progressAt = Date.now();
      } else if (++emptyReads === MAX_EMPTY_READS || Date.now() - progressAt > MAX_NO_PROGRESS_MS) {
        throw failure ?? new Error('the API server keeps closing the stream early');
      }
      if (failure && !hasProgressed) await this.#waitForStatus();
      await sleep(backoffMs(emptyReads), undefined, { signal: this.#stopped.signal });
    }
    if (this.#unfinished) await this.#deliver(this.#unfinished, redact);
  }

  /** Emits the lines after the current position, until the response ends. */
  async #readMore(redact: Redact): Promise<void> {
    if (this.#restartsSince > 1) throw new Error('the container has restarted, and the kubelet has dropped that log');
    const splitter = new LineSplitter(MAX_LOG_LINE_LENGTH);
    const source = this.#restartsSince === 0 ? { follow: true } : { previous: true };
    for await (const chunk of this.#request({ ...source, sinceTime: this.#position.rewind() })) {
      for (const line of splitter.split(chunk)) await this.#deliver(parseLogLine(line), redact);
    }
    this.#unfinished = splitter.rest && parseLogLine(splitter.rest);
  }

  /**
   * Waits for the container to end, and checks whether all its lines have been read. Returns false as soon as there are
   * more. `wasReread` means that a request made after the container ended returned no new line.
   */
  async #isComplete(wasReread: boolean): Promise<boolean> {
    for (;;) {
      await this.#waitForStatus();
      if (this.#restartsSince > 0) return wasReread || !this.#unfinished;
      const { hasEnded: hadEnded } = this;
      try {
        const isAtEnd = this.#hasReached(await this.#lastLine(), wasReread);
        if (!isAtEnd || hadEnded) return isAtEnd;
      } catch (error) {
        throwUnlessRetryable(error);
        return false;
      }
    }
  }

  /** Checks whether the most recently read line is `end`, the last line of the log. */
  #hasReached(end: LogLine | undefined, wasReread: boolean): boolean {
    const { last, isRepeating, hasCaughtUp } = this.#position;
    const read = this.#unfinished ?? last;
    if (!read || !end) return read === end;
    if (!hasCaughtUp) return false;
    // For `tailLines`, the kubelet counts each 16 KiB piece of a long line as a line, so `end` may be only a suffix.
    if (wasReread) return read.omitted > 0 || read.text.endsWith(end.text);
    return read.text === end.text && read.omitted === end.omitted && !isRepeating;
  }

  async #lastLine(): Promise<LogLine | undefined> {
    const splitter = new LineSplitter(MAX_LOG_LINE_LENGTH);
    let last;
    for await (const chunk of this.#request({ tailLines: 1 })) {
      for (const line of splitter.split(chunk)) last = line;
    }
    last = splitter.rest ?? last;
    return last && parseLogLine(last);
  }

  async #waitForStatus(): Promise<void> {
    const signal = AbortSignal.any([this.#ended.signal, this.#stopped.signal]);
    await sleep(STATUS_LAG_MS, undefined, { signal }).catch(() => {});
    this.#stopped.signal.throwIfAborted();
  }

  /** Yields the text of one response. Throws if the response stalls after the container has ended. */
  async *#request(parameters: Parameters): AsyncGenerator<string> {
    const query = { container: this.#container, timestamps: true, ...parameters };
    const path = withQuery(`${objectPath(this.#pod)}/log`, query);
    const lost = new AbortController();
    const silence = setTimeout(() => {
      if (this.hasEnded && !this.#isPaused) lost.abort(new ClusterError(`nothing arrived for ${SILENCE_MS / 1000}s`));
      else silence.refresh();
    }, SILENCE_MS).unref();
    this.#silence = silence;
    const signal = AbortSignal.any([lost.signal, this.#stopped.signal]);
    try {
      for await (const chunk of this.#observer.client.transport.followLog(path, signal)) {
        yield chunk;
        silence.refresh();
      }
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      clearTimeout(silence);
    }
  }

  async #deliver(line: LogLine, redact: Redact): Promise<void> {
    this.#stopped.signal.throwIfAborted();
    const container = this.#container;
    const place = this.#position.advance(line);
    if (place === 'seen') return;
    if (place === 'after-gap') {
      const before = this.#position.lines - 1;
      this.#warn(`lines of the log of ${container} may be missing after line ${before}: the kubelet has rotated it`);
    }
    const emit: (event: RunEvent) => unknown = this.#observer.emit;
    for (const part of splitAtReturns(redactLogLine(line, redact))) {
      const result = emit({ type: 'log', id: this.#pod.id, container, line: part });
      if (isBackpressure(result)) await this.#pause(result.resumeAfter);
      else if (performance.now() - this.#busySince > MAX_BUSY_MS) await this.#pause(setImmediate());
    }
  }

  async #pause(waitUntil: Promise<void>): Promise<void> {
    this.#isPaused = true;
    await waitUntil;
    this.#isPaused = false;
    this.#busySince = performance.now();
    this.#silence?.refresh();
    this.#stopped.signal.throwIfAborted();
  }

  #warn(problem: string): void {
    this.#observer.emit({ type: 'warning', message: `${nameOf(this.#pod.id)}: ${problem}` });
  }
}

/**
 * Returns the error if a retry may succeed, as after a connection reset or a kubelet outage. Throws any other error.
 */
function throwUnlessRetryable(error: unknown): ClusterError {
  const isRejected = error instanceof ApiError && error.status < 500;
  if (isRejected || !(error instanceof ClusterError)) throw error;
  return error;
}

function isBackpressure(result: unknown): result is Backpressure {
  return typeof result === 'object' && result !== null && 'resumeAfter' in result;
}
