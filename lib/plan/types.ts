import type { Action } from '../events.ts';
import type { Write } from '../ownership/transfer.ts';
import type { Settings } from '../resource/annotations.ts';
import type { Listing } from '../resource/discovery.ts';
import type { Identity, Scope } from '../resource/identity.ts';
import type { Labels, StoredObject } from '../resource/object.ts';
import type { ReleaseId } from '../resource/ownership-marks.ts';
import type { FinishedJob, LiveObject, Resource, RetirementSpec } from '../resource/resource.ts';
import type { Lookup } from './cluster-state.ts';

/** What the user asked of a run, as far as it shapes the plan. */
export interface Policy {
  readonly release: ReleaseId;
  /** `prune` and `retire` only remove. A `teardown` has no input, and so removes everything. */
  readonly mode: 'deploy' | 'prune' | 'retire' | 'teardown';
  /** Which objects the release may hold. */
  readonly allowedScope: 'namespace' | 'everywhere' | 'cluster-scoped';
  readonly protectedNamespaces: readonly string[];
  readonly selector: Labels;
  readonly selectorAsFilter: boolean;
  /** The release is named after the selector, so no run with another selector shares it. */
  readonly isNamedAfterSelector: boolean;
  readonly recordLabels: Labels;
  readonly skipCrds: boolean;
  readonly skipValidation: boolean;
  readonly allKinds: boolean;
  readonly createNamespace: boolean;
  readonly prune: boolean;
  readonly verifyResult: boolean;
  readonly rollsBack: boolean;
  readonly adopt: boolean;
  /** `KIND` or `KIND/NAME` */
  readonly allowDelete: readonly string[];
  /** `KIND/NAME` */
  readonly pruneFirst: readonly string[];
  readonly allowMassPrune: boolean;
  readonly allowMissing: boolean;
  /** Absent unless it was given. */
  readonly globalTimeoutSeconds: number | undefined;
  readonly failureGraceSeconds: number | undefined;
  readonly settleSeconds: number | undefined;
  readonly lockTimeoutSeconds: number;
  readonly currentSha: string | undefined;
  /** The plan is only shown. What the user has no right to check is then noted, and is no error. */
  readonly isPreview: boolean;
}

/** A Retirement with its place in a cluster. */
export interface Retirement extends RetirementSpec {
  readonly name: string;
  readonly source: string;
  /** It is labelled for another selector, so this run leaves its targets alone. */
  readonly belongsToOtherSelector: boolean;
  /** Those of its targets' kinds that the server doesn't have. */
  readonly absentKinds: readonly string[];
  /** The lists that hold its targets. */
  readonly targetLists: readonly Lookup[];
  /** The list in which `when` looks. Absent if that kind is not installed. */
  readonly successorList: (Lookup & { about: 'objects' }) | undefined;
  /** What the CRD of that kind says about its instances. */
  readonly successorSettings?: Settings;
}

/** An object of the input. */
export type InputObject = Pick<Resource, 'id' | 'body'>;

/** What the input asks for. */
export interface DesiredState {
  readonly resources: readonly Resource[];
  readonly retirements: readonly Retirement[];
  /** Objects of the templates that this run leaves alone: it neither writes nor removes them. */
  readonly excluded: readonly Identity[];
  /** For a preview, why some objects of the input could not be compared with the cluster. */
  readonly unchecked: readonly string[];
}

export interface Change {
  readonly action: Action;
  readonly write: Write;
  /** The digest is as it was, but the object seems to differ from the template. A dry run settles it. */
  readonly mayBeUnchanged?: boolean;
  /** Present if it is a Job that has run with this spec, and that its TTL has removed. */
  readonly earlierRun?: FinishedJob;
  /** Whose edit is undone, or whom the object is taken from. */
  readonly note?: string;
}

export interface Timing {
  readonly phase: number;
  readonly timeoutSeconds: number;
  readonly isTask: boolean;
  /** It is made anew by every deploy, whether or not anything changed. */
  readonly isRecurring: boolean;
}

/** One object of the input, and what to do about it. Its body has the ownership marks. */
export interface Step extends Resource, Change, Timing {
  readonly live: StoredObject | undefined;
  readonly isAutoscaled: boolean;
  /** When its verdict must be in. */
  readonly waitUntil: 'before-next-phase' | 'at-end' | 'never';
}

export interface Decision {
  /** `waiting`: its Retirement's condition doesn't hold yet. `unknown`: a fact that the guards need is unreadable. */
  readonly fate: 'prune' | 'retain' | 'let-go' | 'waiting' | 'unknown';
  readonly reason: string;
}

/** An object that is to go: a member that has left the templates, or a Retirement's target. */
export interface Candidate extends LiveObject {
  readonly retirement?: Retirement;
  /** It is the release's namespace, in a teardown. */
  readonly endsRelease?: boolean;
}

export interface Removal extends Candidate, Decision, Timing {
  /** Present if it is in its successor's way, and so is deleted at the start of this phase. */
  readonly earlyPhase?: number;
}

/** A task of an earlier run that may not have ended. While it runs, no new task starts, and no later phase. */
export interface EarlierTask extends LiveObject, Timing {}

export interface Plan {
  readonly policy: Policy;
  readonly steps: readonly Step[];
  readonly removals: readonly Removal[];
  /** Every object of the input, in a prune-only run too. */
  readonly wanted: readonly InputObject[];
  /** The members that the run doesn't write, as it found them. */
  readonly unwrittenMembers: readonly LiveObject[];
  readonly earlierTasks: readonly EarlierTask[];
  /** The lists that the plan was made from. Watches resume from their resource versions. */
  readonly listings: readonly Listing[];
  /** What the record must list before the first write. */
  readonly scopes: readonly Scope[];
  /** Those of `scopes` that are empty once their removals are done. */
  readonly emptiedScopes: readonly Scope[];
  /** Why the prune can't be complete. */
  readonly listErrors: readonly string[];
  readonly warnings: readonly string[];
  /** What a preview could not check. */
  readonly unchecked: readonly string[];
}
