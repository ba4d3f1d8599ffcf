import { DavitError, TimeoutError } from './errors.ts';
import type { Emit, Warn } from './events.ts';
import { ApiError } from './kube/api-error.ts';
import type { Client } from './kube/client.ts';
import { explainApiError } from './kube/explain-api-error.ts';
import type { KubeObject } from './resource/object.ts';

/** How a run tells the user what happens, and how the user stops it. */
export interface Reporting {
  /** Sends an event to the user. Secrets are redacted from it on the way. */
  readonly emit: Emit;
  readonly warn: Warn;
  /** From now on, the values of the Secrets among these objects are redacted from all output. */
  readonly addSecrets: (objects: readonly KubeObject[]) => void;
  /** The same for values that are in no Secret. */
  readonly addSecretValues: (values: readonly string[]) => void;
  /** Returns the parts of this tree's strings that would be redacted. */
  readonly secretsIn: (tree: unknown) => string[];
  /** Only for text that is cut before it is emitted. Half of a secret would not be recognised afterwards. */
  readonly redact: (text: string) => string;
  readonly signal: AbortSignal;
}

/** A run that is connected to a cluster. */
export interface Session extends Reporting {
  readonly client: Client;
}

/** Turns the error that ended the work on one object into its result. An error that is a bug in davit is rethrown. */
export function failureFrom(
  error: unknown,
  { signal }: Reporting,
): { state: 'failed' | 'timed-out' | 'unfinished'; detail: string } {
  if (signal.aborted && error === signal.reason) return { state: 'unfinished', detail: 'the run was stopped' };
  if (!(error instanceof DavitError)) throw error;
  const detail = error instanceof ApiError ? explainApiError(error) : error.message;
  return { state: error instanceof TimeoutError ? 'timed-out' : 'failed', detail };
}
