import { DavitError, TimeoutError } from './errors.ts';
import type { Emit } from './events.ts';
import { ApiError } from './kube/api-error.ts';
import type { Client } from './kube/client.ts';
import { explainApiError } from './kube/explain-api-error.ts';
import type { Redact } from './redaction/redactor.ts';
import type { KubeObject } from './resource/object.ts';

/** What it takes to talk to a cluster about one input. */
export interface Session {
  readonly client: Client;
  readonly emit: Emit;
  readonly redact: Redact;
  /** From here on, `redact` takes out the values of the Secrets among these. */
  readonly addSecrets: (objects: readonly KubeObject[]) => void;
  readonly signal: AbortSignal;
}

/** How the work on one object ended, given the error that ended it. An error that is a bug of davit's is rethrown. */
export function failureFrom(
  error: unknown,
  { signal, redact }: Session,
): { state: 'failed' | 'timed-out' | 'unfinished'; detail: string } {
  if (signal.aborted && error === signal.reason) return { state: 'unfinished', detail: 'the run was stopped' };
  if (!(error instanceof DavitError)) throw error;
  const detail = error instanceof ApiError ? explainApiError(error, redact) : redact(error.message);
  return { state: error instanceof TimeoutError ? 'timed-out' : 'failed', detail };
}
