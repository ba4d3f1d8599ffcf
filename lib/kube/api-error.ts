import { ClusterError } from '../errors.ts';

/** The Kubernetes Status object in the body of an error response. */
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

/** The API server responded with an error status. */
export class ApiError extends ClusterError {
  override readonly name = 'ApiError';
  readonly status: number;
  readonly reason: string | undefined;
  readonly causes: readonly Cause[];
  /**
   * The name of the object that the error is about. A 404 without one means that the kind is not served at that path.
   */
  readonly objectName: string | undefined;
  /** The response's Retry-After, or 0 if it has none. */
  readonly retryAfterMs: number;

  constructor(status: number, { message, reason, details }: Status, retryAfterMs = 0) {
    super(message ?? `the server responded with status ${status}`);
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

/** Checks whether RBAC denied the request. Quotas and admission policies respond with 403 too, and don't count. */
export function isDeniedByRbac(error: unknown): error is ApiError {
  return hasStatus(error, 403) && /cannot \w+ resource/.test(error.message);
}

/** Returns a `catch` handler that turns ApiErrors with these statuses into undefined, and rethrows any other error. */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasStatus(error, ...statuses)) throw error;
  };
}
