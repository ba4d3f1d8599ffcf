import { ClusterError } from '../errors.ts';

/** The body of a refusal. */
export interface Status {
  readonly code?: number;
  readonly reason?: string;
  readonly message?: string;
  readonly details?: { readonly name?: string; readonly causes?: readonly Cause[] };
}

export interface Cause {
  readonly field?: string;
  readonly message?: string;
}

/** The API server answered, and said no. */
export class ApiError extends ClusterError {
  override readonly name = 'ApiError';
  readonly status: number;
  readonly reason: string | undefined;
  readonly causes: readonly Cause[];
  /** The object that the refusal is about. A 404 without one means that the kind is not served at that path. */
  readonly objectName: string | undefined;
  /** How long the server asked to be left alone. */
  readonly retryAfterMs: number;

  constructor(status: number, { message, reason, details }: Status, retryAfterMs = 0) {
    super(message ?? `the server answered with status ${status}`);
    this.status = status;
    this.reason = reason;
    this.objectName = details?.name;
    this.causes = details?.causes ?? [];
    this.retryAfterMs = retryAfterMs;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** RBAC said no, as opposed to a quota or an admission policy, which give 403 too. */
export function lacksRights(error: unknown): error is ApiError {
  return hasStatus(error, 403) && /cannot \w+ resource/.test(error.message);
}

/** For `catch`: turns these refusals into undefined, and lets any other failure through. */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
  };
}
