import type { ErrorSummary } from './errors.ts';
import type { ListedRelease, Outcome, Preview, ReleaseHistory, ReleaseStatus } from './events.ts';
import type { KubeObject } from './resource/object.ts';
import type { Target } from './resource/target.ts';

/** What happened to one target. It has at most one of `outcome`, `plan`, `release`, `history`, `releases` and `yaml`. */
export interface TargetResult {
  readonly target: Target;
  readonly status: Outcome['status'] | 'skipped';
  /** Why it was skipped. */
  readonly reason?: string;
  readonly outcome?: Outcome;
  readonly plan?: Preview;
  readonly release?: ReleaseStatus;
  /** From `status`: the SHA of a deploy after `release.lastDeploy` that had nothing to change. */
  readonly unchangedSha?: string;
  /** From `status`: its last change has not passed the environment's soak and check. */
  readonly awaitsSoak?: boolean;
  /** From `status`: its newest revision is a rollback. */
  readonly isRolledBack?: boolean;
  readonly history?: ReleaseHistory;
  readonly releases?: readonly ListedRelease[];
  /** From `render`. */
  readonly yaml?: string;
  readonly objects?: readonly KubeObject[];
  /** What stopped the target before it wrote anything. */
  readonly error?: ErrorSummary;
  /** Present if `rollbackOnFailure` took the target back after it had been deployed. */
  readonly rollback?: { readonly status: Outcome['status']; readonly outcome?: Outcome; readonly error?: ErrorSummary };
}

/** What a command did in a whole environment. */
export interface EnvironmentResult {
  readonly name: string;
  readonly status: Outcome['status'];
  /** In the order of the waves. */
  readonly targets: readonly TargetResult[];
  /** Failures that belong to no one target's run, such as a failed check or a crash during a soak. */
  readonly problems: readonly string[];
}
