import type { Action } from '../events.ts';
import type { Identity, Scope } from '../resource/identity.ts';
import type { ReleaseId } from '../resource/marks.ts';
import type { StoredObject } from '../resource/object.ts';
import type { Live, Resource } from '../resource/resource.ts';
import type { Catalog, Facts, Snapshot } from '../resource/snapshot.ts';

/** What the user asked of a run, as far as it shapes the plan. */
export interface Policy {
  readonly release: ReleaseId;
  readonly pruneOnly: boolean;
  readonly prune: boolean;
  readonly verifyResult: boolean;
  readonly clusterWide: boolean;
  readonly adopt: boolean;
  /** `KIND` or `KIND/NAME` */
  readonly allowDelete: readonly string[];
  readonly allowMassPrune: boolean;
  readonly allowMissing: boolean;
  readonly globalTimeoutSeconds: number;
}

/** All that the planner knows of the cluster. */
export interface World {
  readonly catalog: Catalog;
  readonly recordedScopes: readonly Scope[];
  readonly snapshot: Snapshot;
  readonly facts: Facts;
}

/** How an object is written. `marks` writes only davit's own labels and annotations. */
export type Write = 'apply' | 'put' | 'recreate' | 'apply-or-recreate' | 'marks' | 'none';

export interface Change {
  readonly action: Action;
  readonly write: Write;
  /** The template is as it was, but someone may have edited the object. A dry run settles it. */
  readonly isSuspectedDrift?: boolean;
  /** Whose edit is undone, or whom the object is taken from. */
  readonly note?: string;
}

/** One object of the input, and what to do about it. Its body has the ownership marks. */
export interface Step extends Resource, Change {
  readonly live: StoredObject | undefined;
  readonly phase: number;
  readonly isTask: boolean;
  readonly isAutoscaled: boolean;
  /** When its verdict must be in. */
  readonly awaited: 'before-next-phase' | 'at-end' | 'never';
  readonly timeoutSeconds: number;
  /** The server couldn't judge it yet, as it depends on something that this run writes. */
  readonly isDeferred?: boolean;
}

export interface Judgement {
  /** `unknown`: a fact that the guards need could not be read. */
  readonly fate: 'prune' | 'retain' | 'let-go' | 'unknown';
  readonly reason: string;
}

/** A member that has left the templates. */
export interface Removal extends Live, Judgement {
  readonly phase: number;
  readonly isTask: boolean;
  readonly timeoutSeconds: number;
}

/** A task of an earlier run that may not have ended. While it runs, no new task starts, and no later phase. */
export interface EarlierTask extends Live {
  readonly phase: number;
  readonly timeoutSeconds: number;
}

export interface Plan {
  readonly policy: Policy;
  readonly steps: readonly Step[];
  readonly removals: readonly Removal[];
  /** The identity of every object of the input, in a prune-only run too. */
  readonly wanted: readonly Identity[];
  readonly earlierTasks: readonly EarlierTask[];
  /** What the record must list before the first write. */
  readonly scopes: readonly Scope[];
  /** Those of `scopes` that are empty once their removals are done. */
  readonly vacatedScopes: readonly Scope[];
  /** Why the prune can't be complete. */
  readonly blindSpots: readonly string[];
  readonly warnings: readonly string[];
}
