import type { Outcome, Preview } from '../events.ts';
import type { Input } from '../input/load.ts';
import { CRD } from '../kinds/custom-resource-definition.ts';
import type { GateOptions } from '../pipeline/gates.ts';
import { planRelease, type ReleasePlan } from '../pipeline/plan-release.ts';
import { planAndDescribe } from '../pipeline/preview-release.ts';
import { inputOf, type ManifestSource, openRelease, prepareInput, type Release } from '../pipeline/release.ts';
import { planAndApply } from '../pipeline/run-release.ts';
import { checkTerms, hasFilter } from '../plan/desired/filter.ts';
import type { Policy } from '../plan/types.ts';
import { environmentLabels } from '../release/environment.ts';
import { identityKey, kindKey } from '../resource/identity.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { findMoves, type Move, writtenIdentityOf } from './moved-objects.ts';
import { isSkipped, type Preparation, prepareAll } from './prepare.ts';
import { type ConnectedTarget, environmentIdOf, type EnvironmentRun } from './run.ts';

// Plans the releases of an environment, and applies each plan when its target's turn comes.

/** What one target is to do to its release. */
export interface ReleaseJob {
  readonly policy: Policy;
  readonly load: (release: Release) => Promise<Input>;
  readonly checkPlan?: (plan: ReleasePlan) => void;
  /** Applies the job in place of `planAndApply`. */
  readonly apply?: (release: Release, source: ManifestSource, gates: GateOptions) => Promise<Outcome>;
}

export interface PlannedTarget {
  readonly job: ReleaseJob;
  readonly release: Release;
  readonly input: Input;
  readonly source: ManifestSource;
  readonly plan: ReleasePlan;
  readonly plannedAt: number;
  /** Present in a run that only plans. */
  readonly preview?: Preview;
}

export type PlannedTargets<Each> = ReadonlyMap<Each, Preparation<PlannedTarget>>;

/** What a target may do at its turn. */
export interface TurnLimits extends GateOptions {
  readonly confirmedPrunes: Policy['confirmedPrunes'];
  /** The run has waited for something since the target was planned. */
  readonly hasWaited: boolean;
}

/** A plan counts as made at its target's turn if the run has done nothing but plan since, for at most this long. */
const FRESH_PLAN_MS = 30_000;
const API_SERVICE = 'APIService.apiregistration.k8s.io';

/** Adds the environment to a target's policy. The release's record notes it in a label. */
export function inEnvironment(policy: Policy, run: EnvironmentRun): Policy {
  const environment = { ...environmentIdOf(run), runId: run.id };
  return { ...policy, environment, recordLabels: { ...policy.recordLabels, ...environmentLabels(environment) } };
}

/** Renders, plans and validates every target. It writes nothing. */
export async function planAll<Each extends ConnectedTarget>(
  run: EnvironmentRun<Each>,
  jobFor: (target: Each) => Promise<Preparation<ReleaseJob>>,
): Promise<PlannedTargets<Each>> {
  const planned = await prepareAll<Each, PlannedTarget>(run, async (each, ofNeeds) => {
    const job = await jobFor(each);
    if (isSkipped(job)) return job;
    const stepsOfNeeds = ofNeeds.flatMap(({ plan }) => plan.steps.filter(({ action }) => action !== 'none'));
    const release = {
      ...openRelease(each.cluster.client, inEnvironment(job.policy, run), each.reporting, run.startedAt),
      stepsOfNeeds,
    };
    const input = await job.load(release);
    return planTarget({ job, release, input, source: await prepareInput(release, input) });
  });
  run.warnOfUnreadBindings();
  await checkTermsOfAll(plannedAmong(planned));
  const moves = await findMoves(run, plannedAmong(planned));
  const replanned = await mapConcurrently(
    [...moves],
    async ([each, move]) => [each, await planTarget(await withMove(planned.get(each) as PlannedTarget, move))] as const,
  );
  return new Map([...planned, ...replanned]);
}

export function plannedAmong<Each>(planned: PlannedTargets<Each>): [Each, PlannedTarget][] {
  return [...planned].flatMap(([each, preparation]): [Each, PlannedTarget][] =>
    isSkipped(preparation) ? [] : [[each, preparation]],
  );
}

/** Plans a target afresh and applies that plan. */
export async function applyAtTurn(
  run: EnvironmentRun,
  each: ConnectedTarget,
  planned: PlannedTarget,
  limits: TurnLimits,
): Promise<Outcome> {
  const { job, input, plan, plannedAt } = planned;
  const policy = { ...planned.release.policy, confirmedPrunes: limits.confirmedPrunes };
  const gates: GateOptions = {
    savedPlan: limits.savedPlan,
    async checkPlan(current) {
      job.checkPlan?.(current);
      await limits.checkPlan?.(current);
    },
  };
  const isFresh =
    !limits.hasWaited && Date.now() - plannedAt < FRESH_PLAN_MS && plan.stepsOfNeeds.length === 0 && !job.apply;
  try {
    if (isFresh) return await planAndApply({ ...planned.release, policy }, planned.source, gates, plan);
    // Discovery can lag behind a CRD that has just been established.
    const stepsOfNeeds = plan.stepsOfNeeds.filter(({ id }) => kindKey(id) === CRD);
    const { queue, decryptedValues } = planned.release;
    const release = {
      ...openRelease(each.cluster.client, policy, each.reporting, run.startedAt),
      queue,
      stepsOfNeeds,
      decryptedValues,
    };
    return await (job.apply ?? planAndApply)(release, await prepareInput(release, input), gates);
  } finally {
    const changesKinds = [...plan.steps.filter(({ action }) => action !== 'none'), ...plan.removals].some(({ id }) =>
      [CRD, API_SERVICE].includes(kindKey(id)),
    );
    if (changesKinds) each.cluster.client.discoveryCache?.clear();
  }
}

async function planTarget(target: Pick<PlannedTarget, 'job' | 'release' | 'input' | 'source'>): Promise<PlannedTarget> {
  const { job, release, source } = target;
  const planOnly = async (): Promise<{ plan: ReleasePlan; described?: Preview }> => {
    const state = await release.prefetcher.readReleaseState();
    return { plan: await planRelease(release, await source(state), state) };
  };
  const { plan, described } = release.policy.isPreview ? await planAndDescribe(release, source) : await planOnly();
  job.checkPlan?.(plan);
  return { ...target, plan, preview: described, plannedAt: Date.now() };
}

/** Makes a target leave alone the objects that are going to another release. */
async function withMove(target: PlannedTarget, { leaving, yielded }: Move): Promise<PlannedTarget> {
  const { policy } = target.release;
  const restores = policy.restores && { ...policy.restores, untouched: [...policy.restores.untouched, ...yielded] };
  const release = { ...target.release, policy: { ...policy, movingMembers: leaving, restores } };
  if (yielded.length === 0) return { ...target, release };
  const keys = new Set(yielded.map(identityKey));
  const input = inputOf(
    target.input.manifests.filter(({ body }) => !keys.has(identityKey(writtenIdentityOf(body, '')))),
  );
  return { ...target, release, input, source: await prepareInput(release, input) };
}

/** Throws if a term of `--only` or `--except` matches nothing in any target. */
async function checkTermsOfAll(planned: readonly [unknown, PlannedTarget][]): Promise<void> {
  const release = planned[0]?.[1].release;
  if (release === undefined || !hasFilter(release.policy)) return;
  const manifests = planned.flatMap(([, { plan }]) => plan.manifests);
  const members = planned.flatMap(([, { plan }]) => plan.unwrittenMembers);
  checkTerms(manifests, { members, discovery: await release.client.cachedDiscovery() }, release.policy);
}
