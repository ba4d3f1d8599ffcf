import type { ClusterOptions } from '../commands/options.ts';
import { DavitError, GuardError, InputError } from '../errors.ts';
import type { DavitEvent, Emit, Outcome } from '../events.ts';
import { STDIN } from '../input/files.ts';
import type { InputOptions } from '../input/load.ts';
import { ApiError } from '../kube/api-error.ts';
import { Client } from '../kube/client.ts';
import { endpointOf } from '../kube/config/kubeconfig.ts';
import { Transport } from '../kube/http/transport.ts';
import { type Redact, Redactor } from '../redaction/redactor.ts';
import type { Session } from '../session.ts';
import { untilAborted } from '../util/concurrency.ts';

const DNS_LABEL = /^[a-z\d]([-a-z\d]{0,61}[a-z\d])?$/;

/** Connects, and disconnects after `work`. */
export async function connected<Result>(
  options: ClusterOptions & Partial<InputOptions>,
  release: string,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const { namespace, context, kubeconfig } = options;
  checkName('The namespace', namespace);
  const { redact, addSecrets: addSecrets } = new Redactor();
  const { signal, onEvent, throwListenerError } = stoppingOnListenerError(options);
  const emit = withoutRepeatedWarnings((event) => onEvent(redacted(event, redact)));

  const endpoint = endpointOf(context, kubeconfig);
  emit({ type: 'connected', context, server: endpoint.server.origin, namespace, release });
  const warn = (message: string): void => emit({ type: 'warning', message });
  const isStdinTaken = options.filenames?.includes(STDIN);
  const client = new Client(new Transport(endpoint, warn, { signal, isStdinTaken }));
  try {
    signal.throwIfAborted();
    const result = await work({ client, emit, redact, addSecrets, signal });
    throwListenerError();
    return result;
  } catch (error) {
    throwListenerError();
    throw error instanceof Error ? withoutSecrets(error, redact) : error;
  } finally {
    client.transport.close();
  }
}

/** A listener that throws stops the run as a signal does, so that it ends in order and not in the middle of a write. */
function stoppingOnListenerError(options: ClusterOptions): {
  signal: AbortSignal;
  onEvent: Emit;
  throwListenerError: () => void;
} {
  const failure = new AbortController();
  const thrown: unknown[] = [];
  return {
    signal: AbortSignal.any(options.signal ? [options.signal, failure.signal] : [failure.signal]),
    onEvent(event) {
      try {
        return thrown.length === 0 ? options.onEvent?.(event) : undefined;
      } catch (error) {
        thrown.push(error);
        failure.abort(new DavitError('The run was stopped, because its onEvent listener threw an error.'));
      }
    },
    throwListenerError() {
      if (thrown.length > 0) throw thrown[0];
    },
  };
}

/** Times a run, and announces how it ended. */
export async function announcingEnd(emit: Emit, run: () => Promise<Outcome>): Promise<Outcome> {
  const start = performance.now();
  const outcome = await run();
  emit({ type: 'finished', outcome, seconds: (performance.now() - start) / 1000 });
  return outcome;
}

/** Throws unless the user agrees to these deletions. */
export async function confirmDeletions(
  { confirm, signal }: ClusterOptions,
  deletions: readonly string[],
): Promise<void> {
  if (!confirm || deletions.length === 0) return;
  // Untyped callers can answer anything, and "no" is truthy.
  const answer: Promise<unknown> = Promise.resolve(confirm(deletions));
  if ((await (signal ? untilAborted(answer, signal) : answer)) !== true) {
    throw new GuardError('The deletions were not confirmed, so nothing was changed.');
  }
}

export function checkName(what: string, name: string): void {
  if (DNS_LABEL.test(name)) return;
  throw new InputError(`${what} "${name}" is no valid name. Use up to 63 lower-case letters, digits and hyphens.`);
}

/** The server repeats a warning for the dry run, the write and every object of the kind. */
function withoutRepeatedWarnings(emit: Emit): Emit {
  const seen = new Set<string>();
  return (event) => {
    if (event.type === 'warning' && seen.has(event.message)) return;
    if (event.type === 'warning') seen.add(event.message);
    // The listener may answer a log line with backpressure.
    return emit(event);
  };
}

function redacted(event: DavitEvent, redact: Redact): DavitEvent {
  if (event.type === 'warning') return { ...event, message: redact(event.message) };
  return 'detail' in event ? { ...event, detail: redact(event.detail) } : event;
}

/** Any refusal may quote the request, whoever passes it on. */
function withoutSecrets(error: Error, redact: Redact): Error {
  // Through Reflect, since an abort's reason may be an error that can't be changed.
  for (const key of ['message', 'stack'] as const) Reflect.set(error, key, redact(error[key] ?? ''));
  if (error instanceof ApiError) Reflect.set(error, 'causes', []);
  return error;
}
