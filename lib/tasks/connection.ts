import { GuardError, InputError } from '../errors.ts';
import type { DavitEvent, Emit, Outcome } from '../events.ts';
import type { Connection } from '../execute/run.ts';
import { untilAborted } from '../kube/abortable.ts';
import { ApiError } from '../kube/api-error.ts';
import { Cluster } from '../kube/cluster.ts';
import { endpointOf } from '../kube/kubeconfig.ts';
import { Transport } from '../kube/transport.ts';
import { STDIN } from '../manifest/files.ts';
import type { InputOptions } from '../manifest/load.ts';
import type { KubeObject } from '../resource/object.ts';
import { isSecret, redactorFor, type Redact } from '../resource/redaction.ts';
import { checkOptions } from './option-types.ts';
import type { ClusterOptions } from './options.ts';

const DNS_LABEL = /^[a-z\d]([-a-z\d]{0,61}[a-z\d])?$/;

export interface OpenConnection extends Connection {
  /** From here on, no event shows a value of the Secrets among these. */
  readonly keepSecret: (objects: readonly KubeObject[]) => void;
}

/** Connects, and disconnects after `work`. */
export async function connected<Result>(
  options: ClusterOptions & Partial<InputOptions>,
  release: string,
  work: (connection: OpenConnection) => Promise<Result>,
): Promise<Result> {
  const { namespace, context, kubeconfig, onEvent, signal = new AbortController().signal } = options;
  checkOptions(options);
  checkName('The namespace', namespace);
  let current: Redact = (text) => text;
  const redact: Redact = (text) => current(text);
  let secrets: readonly KubeObject[] = [];
  const keepSecret = (objects: readonly KubeObject[]): void => {
    const added = objects.filter(isSecret);
    if (added.length === 0) return;
    secrets = [...secrets, ...added];
    current = redactorFor(secrets);
  };
  const emit = withoutRepeatedWarnings((event) => onEvent?.(redacted(event, redact)));

  const endpoint = endpointOf(context, kubeconfig);
  emit({ type: 'connected', context, server: endpoint.server.origin, namespace, release });
  const warn = (message: string): void => emit({ type: 'warning', message });
  const isStdinTaken = options.filenames?.includes(STDIN);
  const cluster = new Cluster(new Transport(endpoint, warn, { signal, isStdinTaken }));
  try {
    return await work({ cluster, emit, redact, keepSecret, signal });
  } catch (error) {
    throw error instanceof Error ? withoutSecrets(error, redact) : error;
  } finally {
    cluster.transport.close();
  }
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
    emit(event);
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
