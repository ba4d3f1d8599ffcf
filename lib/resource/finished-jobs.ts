export interface FinishedJob {
  /** The digest of its `spec`. */
  readonly spec: string;
  /** False if nobody waited for it, so that it may have failed. */
  readonly hasSucceeded: boolean;
}

/** By `identityKey`, the Jobs that have run and that have a TTL. Once that has removed one, nothing else tells of it. */
export type FinishedJobs = Readonly<Record<string, FinishedJob>>;
