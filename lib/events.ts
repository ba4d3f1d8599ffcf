import type { HookEvent } from './resource/hooks.ts';
import type { Identity } from './resource/identity.ts';
import type { KubeObject } from './resource/object.ts';
import type { Target } from './resource/target.ts';

/** What a deploy does to an object of the input. */
export type Action = 'create' | 'update' | 'adopt' | 'recreate' | 'none';

/**
 * `unverified` counts as success: the object has no status, or wasn't waited for. `unfinished` means that the run
 * stopped first.
 */
export type Verdict = 'ready' | 'unverified' | 'failed' | 'timed-out' | 'unfinished';

/** One reason why pods are not ready, with the events and logs of one of those pods. */
export interface PodCause {
  readonly detail: string;
  /** How many pods fail for this reason. */
  readonly count: number;
  readonly pod: string;
  readonly events: readonly string[];
  /** `isPrevious`: the lines are from the run before the container's last restart. */
  readonly logs?: { readonly container: string; readonly isPrevious: boolean; readonly lines: readonly string[] };
}

/** The events, logs and advice for an object that failed or timed out. */
export interface Diagnosis {
  readonly events: readonly string[];
  readonly causes: readonly PodCause[];
  /** What to try. */
  readonly advice: readonly string[];
  /** The logs or events that could not be fetched, and why. */
  readonly omissions: readonly string[];
}

export interface ObjectResult {
  readonly id: Identity;
  /** The template's file and line. Empty for `restart` and `run`. */
  readonly source: string;
  readonly action: Action | 'restart';
  /** Whether the action was carried out. */
  readonly written: boolean;
  readonly verdict: Verdict;
  readonly detail: string;
  /** Present in the outcome if the object failed or timed out, or showed a bad sign when another object failed. */
  readonly diagnosis?: Diagnosis;
  /** For a Helm hook, the event that it ran at. */
  readonly hook?: HookEvent;
}

/**
 * What happened to a leaving object. `let-go` means that it stays, outside the release. A `waiting` one waits for its
 * successor.
 */
export interface RemovalResult {
  readonly id: Identity;
  readonly fate: 'pruned' | 'retained' | 'let-go' | 'waiting' | 'failed' | 'timed-out' | 'unfinished';
  readonly detail: string;
}

/** What `--rollback-on-failure` did about one object. `left` means that it stays as the deploy made it. */
export interface UndoResult {
  readonly id: Identity;
  readonly fate: 'restored' | 'removed' | 'left' | 'failed';
  readonly detail: string;
}

export interface Outcome {
  readonly status: 'succeeded' | 'failed' | 'timed-out';
  readonly objects: readonly ObjectResult[];
  readonly removals: readonly RemovalResult[];
  /** Failures that belong to no one object, such as a list that the prune could not read. */
  readonly problems: readonly string[];
  /** Present if `--rollback-on-failure` undid the run. */
  readonly rollback?: readonly UndoResult[];
  /** The number of the revision that the run stored, if it stored one. */
  readonly revision?: number;
}

/**
 * One field that a deploy would change. `before` is absent for a new field, and `after` for a removed one. A Secret's
 * values are `(hidden)`.
 */
export interface FieldChange {
  readonly path: string;
  readonly before?: unknown;
  readonly after?: unknown;
}

export interface PreviewedStep {
  readonly id: Identity;
  readonly source: string;
  readonly phase: number;
  readonly action: Action;
  readonly note: string | undefined;
  readonly diff: readonly FieldChange[];
  /** True for a Job, or a Pod that runs to its end. */
  readonly isTask?: boolean;
  /** For a Helm hook, the event that it runs at. */
  readonly hook?: HookEvent;
}

export interface PreviewedRemoval {
  readonly id: Identity;
  readonly fate: 'prune' | 'retain' | 'let-go' | 'waiting' | 'unknown';
  readonly reason: string;
  /** True for a Job, or a Pod that runs to its end. */
  readonly isTask?: boolean;
  /** What a Retirement's `prepare` patch would change before the deletion. */
  readonly diff: readonly FieldChange[];
}

/** What a run would do. */
export interface Preview {
  readonly namespace: string;
  readonly steps: readonly PreviewedStep[];
  readonly removals: readonly PreviewedRemoval[];
  /** What could not be checked, and why. */
  readonly unchecked: readonly string[];
  /** Whether the run would change anything, other than running the tasks that run on every deploy. */
  readonly hasChanges: boolean;
}

/** The last deploy of a release that had anything to change. */
export interface LastDeploy {
  readonly by: string;
  /** ISO 8601 */
  readonly at: string;
  readonly sha?: string;
  readonly status: Outcome['status'];
  /** Absent if `--rollback-on-failure` didn't run, or found nothing to undo. */
  readonly rollback?: 'complete' | 'incomplete';
  /** The last deploy that succeeded. It is absent if this deploy did. */
  readonly lastSuccess?: { readonly by: string; readonly at: string; readonly sha?: string };
}

export interface MemberStatus {
  readonly id: Identity;
  /** `missing` means that it was deployed and is gone, and `unknown` that its kind could not be listed. */
  readonly health: 'ready' | 'unverified' | 'progressing' | 'failing' | 'missing' | 'unknown';
  readonly detail: string;
  /** Present if someone has changed or removed a field that its template sets, or added to its pod template. */
  readonly drift?: string;
  /** What people have added outside its pod template. A deploy leaves that alone. */
  readonly additions?: string;
}

export interface ReleaseStatus {
  readonly namespace: string;
  readonly release: string;
  readonly lastDeploy?: LastDeploy;
  /** A lock is stale if its run was killed. It doesn't block other runs. */
  readonly lock?: { readonly holder: string; readonly isStale: boolean };
  readonly members: readonly MemberStatus[];
  /** What could not be checked, and why. */
  readonly unchecked: readonly string[];
}

/**
 * The stages of a run, in order. Each lasts until the next begins. `early-phases` are the phases before the workloads.
 */
export type Stage =
  | 'configure'
  | 'render'
  | 'observe'
  | 'queue'
  | 'validate'
  | 'lock'
  | 'early-phases'
  | 'main-phases'
  | 'verify'
  | 'prune'
  | 'rollback';

/** An event as davit's own code emits it. */
export type RunEvent =
  | { type: 'connected'; context: string; server: string; namespace: string }
  | { type: 'stage'; stage: Stage; objects?: number }
  | { type: 'namespace'; labels: Readonly<Record<string, string>> }
  /** `ambiguousKinds` are the kind names that the run has in more than one API group. */
  | { type: 'planned'; actions: Readonly<Record<Action, number>>; prunes: number; ambiguousKinds: readonly string[] }
  /** `rollback` has chosen the revision to go back to. */
  | { type: 'restoring'; revision: Revision }
  | { type: 'phase'; phase: number; writes: number }
  /** The Helm hooks of this event begin. */
  | { type: 'hooks'; event: HookEvent }
  | { type: 'written'; id: Identity; action: ObjectResult['action']; note: string | undefined }
  /** `detail` says what the object is waiting for. It is empty when the wait is over. */
  | { type: 'progress'; id: Identity; detail: string; badSign?: string }
  | { type: 'bad-sign'; id: Identity; detail: string }
  | { type: 'log'; id: Identity; container: string; line: string }
  | { type: 'verdict'; result: ObjectResult }
  | { type: 'prepared'; id: Identity; retirement: string }
  | { type: 'pruning' }
  | { type: 'removal'; result: RemovalResult }
  | { type: 'undone'; result: UndoResult }
  | { type: 'warning'; message: string }
  /** A run with `env` begins. */
  | { type: 'environment'; name: string; targets: readonly Target[] }
  | { type: 'wave'; wave: number; clusters: readonly string[] }
  | { type: 'target-started' }
  /** `message` is the error that stopped the target before it wrote anything. */
  | { type: 'target-finished'; status: Outcome['status']; message?: string }
  | { type: 'soak'; wave: number; seconds: number }
  | { type: 'check-passed'; cluster: string }
  /** `rollbackOnFailure` begins to take the environment's targets back. */
  | { type: 'going-back' }
  | { type: 'finished'; outcome: Outcome; seconds: number };

/** `release` is the name of the release that the event is about. It is empty for `list`, `render`, `restart` and `run`. */
export type DavitEvent = RunEvent & {
  release: string;
  /** In a run with `env`, the target that the event is about. */
  target?: Target;
};

export type Emit = (event: RunEvent) => void;

/** What the CLI's listener returns for a `log` event, to pause that log until the reader of stderr has caught up. */
export interface Backpressure {
  readonly resumeAfter: Promise<void>;
}

/** An event listener that may return `Backpressure`. */
export type Listener = (event: DavitEvent) => unknown;

export type Warn = (message: string) => void;

/** Asks the user whether these deletions may go ahead. Each is a phrase such as `prune Deployment/web`. */
export type Confirm = (deletions: readonly string[]) => boolean | Promise<boolean>;

/** Is shown what a run would do, and says whether it may go ahead. */
export type Approve<Shown = Preview> = (preview: Shown) => boolean | Promise<boolean>;

/** One entry of a release's history: a run that changed the release, and whose objects are stored. */
export interface Revision {
  readonly number: number;
  readonly command: 'deploy' | 'rollback' | 'prune' | 'retire';
  readonly by: string;
  /** When the run began to write, in ISO 8601. */
  readonly at: string;
  /** For a rollback, this is the SHA of the revision that it restored. */
  readonly sha?: string;
  /** `interrupted` means that the run was killed, and `unknown` that its result was lost with the release's record. */
  readonly result: Outcome['status'] | 'running' | 'interrupted' | 'unknown';
  /** How many objects the run planned to create, update, adopt, recreate or prune. Zeros are left out. */
  readonly changes: Readonly<Partial<Record<Exclude<Action, 'none'> | 'prune', number>>>;
  /** The first few of those objects, as `Kind/name`, with workloads first. */
  readonly changed: readonly string[];
  /** For a rollback, the number of the revision that it restored. */
  readonly restores?: number;
  /** The run wrote only part of the release. The other objects are those of an earlier revision. */
  readonly isPartial?: boolean;
  /** `--rollback-on-failure` took the run's writes back. */
  readonly isUndone?: boolean;
  /** A later `rollback` went back from this revision. */
  readonly isRolledBack?: boolean;
}

export interface ReleaseHistory {
  readonly namespace: string;
  readonly release: string;
  /** Oldest first. If one revision was asked for, this has only that one. */
  readonly revisions: readonly Revision[];
  /** The objects of the revision that was asked for. A Secret's values are `(hidden)`. */
  readonly objects?: readonly KubeObject[];
  /** The members that the revision has no template for. A rollback to it leaves them as they are. */
  readonly untouched?: readonly Identity[];
}

export interface ListedRelease extends Pick<ReleaseStatus, 'namespace' | 'release' | 'lastDeploy' | 'lock'> {
  /** The number of its newest revision. */
  readonly revision?: number;
}

export interface ReleaseList {
  readonly releases: readonly ListedRelease[];
}

export interface Rendering {
  readonly objects: readonly KubeObject[];
  /** The same objects as YAML documents, each headed by its template's file and line. */
  readonly yaml: string;
}
