import type { Identity } from './resource/identity.ts';

/** What a deploy does to an object of the input. */
export type Action = 'create' | 'update' | 'adopt' | 'recreate' | 'none';

/** `unverified` passes: the object publishes no status, or wasn't waited for. `unfinished`: the run stopped first. */
export type Verdict = 'ready' | 'unverified' | 'failed' | 'timed-out' | 'unfinished';

export interface ObjectResult {
  readonly id: Identity;
  /** The template's file and line. */
  readonly source: string;
  readonly action: Action;
  /** Whether the action was carried out. */
  readonly written: boolean;
  readonly verdict: Verdict;
  readonly detail: string;
}

/** What became of a leaving object. `let-go`: it stays, outside the release. `waiting`: for its successor. */
export interface RemovalResult {
  readonly id: Identity;
  readonly fate: 'pruned' | 'retained' | 'let-go' | 'waiting' | 'failed' | 'timed-out' | 'unfinished';
  readonly detail: string;
}

export interface Outcome {
  readonly status: 'succeeded' | 'failed' | 'timed-out';
  readonly objects: readonly ObjectResult[];
  readonly removals: readonly RemovalResult[];
  /** Failures that belong to no one object, such as a list that the prune could not read. */
  readonly problems: readonly string[];
}

/** One field that a deploy would change. A side is absent if the field is. A Secret's values are `(hidden)`. */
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
}

export interface PreviewedRemoval {
  readonly id: Identity;
  readonly fate: 'prune' | 'retain' | 'let-go' | 'waiting' | 'unknown';
  readonly reason: string;
  /** What a Retirement would change in it first. */
  readonly diff: readonly FieldChange[];
}

/** What a run would do. */
export interface Preview {
  readonly namespace: string;
  readonly steps: readonly PreviewedStep[];
  readonly removals: readonly PreviewedRemoval[];
  /** What could not be checked, and why. */
  readonly unchecked: readonly string[];
  /** Tasks that run on every deploy don't count. */
  readonly hasChanges: boolean;
}

export type DavitEvent =
  | { type: 'connected'; context: string; server: string; namespace: string; release: string }
  | { type: 'planned'; actions: Readonly<Record<Action, number>>; prunes: number }
  | { type: 'phase'; phase: number; writes: number }
  | { type: 'written'; id: Identity; action: Action; note: string | undefined }
  | { type: 'progress'; id: Identity; detail: string }
  | { type: 'bad-sign'; id: Identity; detail: string }
  | { type: 'log'; id: Identity; container: string; line: string }
  | { type: 'verdict'; result: ObjectResult }
  | { type: 'prepared'; id: Identity; retirement: string }
  | { type: 'pruning' }
  | { type: 'removal'; result: RemovalResult }
  | { type: 'warning'; message: string }
  | { type: 'finished'; outcome: Outcome; seconds: number };

export type Emit = (event: DavitEvent) => void;
