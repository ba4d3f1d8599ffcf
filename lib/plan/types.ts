import type { Action } from '../events.ts';
import type { Write } from '../ownership/transfer.ts';
import type { Settings } from '../resource/annotations.ts';
import type { Listing } from '../resource/discovery.ts';
import type { HookDigests, HookEvent } from '../resource/hooks.ts';
import type { Identity, Scope } from '../resource/identity.ts';
import type { Labels, StoredObject } from '../resource/object.ts';
import type { ReleaseId } from '../resource/ownership-marks.ts';
import type { FinishedJob, LiveObject, Manifest, Resource, RetirementSpec } from '../resource/resource.ts';
import type { Lookup } from './cluster-state.ts';

/** The terms of `--only` and `--except`. Each is `KIND`, `KIND/NAME` or `LABEL=VALUE`. */
export interface Filter {
  readonly only: readonly string[];
  readonly except: readonly string[];
}

/** The options of a run that affect its plan. */
export interface Policy extends Filter {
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
  readonly runsTests: boolean;
  readonly runsDeleteHooks: boolean;
  /** Undefined unless the user set it. */
  readonly globalTimeoutSeconds: number | undefined;
  readonly failureGraceSeconds: number | undefined;
  readonly settleSeconds: number | undefined;
  readonly lockTimeoutSeconds: number;
  readonly currentSha: string | undefined;
  /** Undefined unless the user set it. */
  readonly historyLimit: number | undefined;
  /** Present in a run with `--env`. All targets of the run have the same `runId`. */
  readonly environment?: { readonly name: string; readonly project: string | undefined; readonly runId: string };
  /** If present, only the objects with these `identityKey`s may be pruned. They were confirmed before the run began. */
  readonly confirmedPrunes?: Readonly<Record<string, true>>;
  /** The members that have moved to another release of the project, or may have, by `identityKey`, each with the reason. */
  readonly movingMembers?: Readonly<Record<string, string>>;
  /** For a rollback, the revision that it deploys, and the objects that it must neither write nor prune. */
  readonly restores?: { readonly number: number; readonly untouched: readonly Identity[] };
  /**
   * The plan is only displayed. Checks that the user lacks permission for are then reported, instead of failing the
   * run.
   */
  readonly isPreview: boolean;
}

/** A Retirement whose kinds have been resolved against a cluster. */
export interface Retirement extends RetirementSpec {
  readonly name: string;
  readonly source: string;
  /** It is labelled for another selector, so this run leaves its targets alone. */
  readonly belongsToOtherSelector: boolean;
  /** Its own labels, which `--only` and `--except` can match. */
  readonly labels: Labels | undefined;
  /** The target kinds that the server doesn't have. */
  readonly absentKinds: readonly string[];
  /** The lookups that find its targets. */
  readonly targetLists: readonly Lookup[];
  /** The lookup that finds the successor named by `when`. Undefined if that kind is not installed. */
  readonly successorList: (Lookup & { about: 'objects' }) | undefined;
  /** The default settings from the successor's CRD. */
  readonly successorSettings?: Settings;
}

/** An object of the input. */
export type InputObject = Pick<Resource, 'id' | 'body'>;

/** What the input asks for. */
export interface DesiredState {
  readonly resources: readonly Resource[];
  readonly retirements: readonly Retirement[];
  /** Helm's hooks, for all events. Their kinds are resolved only if they run. */
  readonly hookTemplates: readonly Manifest[];
  /** Objects of the templates that this run leaves alone: it neither writes nor removes them. */
  readonly excluded: readonly Identity[];
  /** For a preview, why some objects of the input could not be compared with the cluster. */
  readonly unchecked: readonly string[];
}

export interface Change {
  readonly action: Action;
  readonly write: Write;
  /** The digest is unchanged, but the object seems to differ from the template. A dry run decides. */
  readonly mayBeUnchanged?: boolean;
  /** Set for a Job that has already run with this spec, and was then deleted by its TTL. */
  readonly earlierRun?: FinishedJob;
  /** An explanation for the user, such as whose edit is undone or whom the object is adopted from. */
  readonly note?: string;
}

export interface Timing {
  readonly phase: number;
  readonly timeoutSeconds: number;
  readonly isTask: boolean;
  /** It is created again by every deploy, whether or not anything changed. */
  readonly isRecurring: boolean;
}

/** One object of the input, and what to do about it. Its body has the ownership marks. */
export interface Step extends Resource, Change, Timing {
  readonly live: StoredObject | undefined;
  readonly isAutoscaled: boolean;
  /** The point at which the run waits for its verdict. */
  readonly waitUntil: 'before-next-phase' | 'at-end' | 'never';
}

/** One run of a Helm hook. Its body has no ownership marks, so it never becomes a member. */
export interface HookStep extends Step {
  readonly event: HookEvent;
}

export interface Decision {
  /** `waiting`: its Retirement's condition is not met yet. `unknown`: a lookup that the guards need has failed. */
  readonly fate: 'prune' | 'retain' | 'let-go' | 'waiting' | 'unknown';
  readonly reason: string;
}

/** An object to consider for deletion: a member that has left the templates, or a Retirement's target. */
export interface Candidate extends LiveObject {
  readonly retirement?: Retirement;
  /** It is the release's namespace, in a teardown. */
  readonly endsRelease?: boolean;
}

export interface Removal extends Candidate, Decision, Timing {
  /** Set if the object blocks its successor, and so is deleted at the start of this phase. */
  readonly earlyPhase?: number;
}

/** A task of an earlier run that may still be running. New tasks and later phases wait for it. */
export interface EarlierTask extends LiveObject, Timing {}

export interface Plan {
  readonly policy: Policy;
  readonly steps: readonly Step[];
  readonly removals: readonly Removal[];
  /** The hooks to run, in order. */
  readonly hooks: readonly HookStep[];
  /** The hooks that are due, and that `--only` or `--except` leaves for a later run. */
  readonly postponedHooks: readonly Pick<HookStep, 'event' | 'chart'>[];
  readonly hookTemplates: readonly Manifest[];
  /** Absent if the input has no hooks. */
  readonly hookDigests?: HookDigests;
  /** What the releases that this one `needs` are to write first. */
  readonly stepsOfNeeds: readonly Step[];
  /** Every object of the input, in a prune-only run too. */
  readonly wanted: readonly InputObject[];
  /** The objects of the input that the run leaves alone. */
  readonly excluded: readonly Identity[];
  /** How many revisions the release has. */
  readonly revisionCount: number;
  /** The members that the run doesn't write, as they were at planning time. */
  readonly unwrittenMembers: readonly LiveObject[];
  readonly earlierTasks: readonly EarlierTask[];
  /** The lists that the plan was made from. Watches resume from their resource versions. */
  readonly listings: readonly Listing[];
  /** The kinds and namespaces that the record must list before the first write. */
  readonly scopes: readonly Scope[];
  /** The scopes that have no members once the removals are done. */
  readonly emptiedScopes: readonly Scope[];
  /** The failed lists that make the prune incomplete. */
  readonly listErrors: readonly string[];
  readonly warnings: readonly string[];
  /** What a preview could not check. */
  readonly unchecked: readonly string[];
}
