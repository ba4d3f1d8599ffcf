import { mapReportingAll } from '../../errors.ts';
import { CRD } from '../../kinds/custom-resource-definition.ts';
import { rulesOf } from '../../kinds/index.ts';
import {
  hasDeletePolicy,
  type HookEvent,
  hookWeightOf,
  isHook,
  runsAt,
  type UnfinishedHooks,
} from '../../resource/hooks.ts';
import { groupVersionKindOf, identityKey, kindKey, summarizeObjects } from '../../resource/identity.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import { isMember, releaseOf } from '../../resource/ownership-marks.ts';
import { type Manifest, manifestError, type Resource } from '../../resource/resource.ts';
import { groupBy } from '../../util/group-by.ts';
import type { ClusterState } from '../cluster-state.ts';
import { filterableOf, isLeftOut } from '../desired/filter.ts';
import { resolveManifests } from '../desired/resolve-kinds.ts';
import { selectManifests } from '../desired/scope.ts';
import type { Change, HookStep, Plan, Step } from '../types.ts';
import { UNCHANGED, whyNotRecreate } from './action.ts';
import { withoutNulls } from './nulls.ts';
import { refuseRegeneratedValues } from './secrets.ts';
import { timingOf } from './steps.ts';

/** These are outside the range of `davit.dev/phase`. */
const PHASE_BEFORE_ALL = -2_000_000_000;
const PHASE_AFTER_ALL = 2_000_000_000;

/** A hook that is to run, before it is known whether an earlier run has left its object behind. */
export interface DueHook extends Resource {
  readonly event: HookEvent;
}

/** Returns the hooks that this plan runs, in Helm's order: by event, then by weight, then by name. */
export function dueHooks(plan: Plan, cluster: ClusterState): { due: DueHook[]; warnings: string[] } {
  const { hookTemplates, policy } = plan;
  if (hookTemplates.length === 0) return { due: [], warnings: [] };
  const occasionOf = occasionFinder(plan, cluster);
  const eventsOf = (hook: Manifest): (HookEvent | undefined)[] => {
    const occasion = occasionOf(hook);
    return [occasion && `pre-${occasion}`, occasion && `post-${occasion}`, policy.runsTests ? 'test' : undefined];
  };
  const ordered = hookTemplates.toSorted(byWeightAndName);
  const runs = [0, 1, 2].flatMap((position) =>
    ordered.flatMap((hook) => {
      const event = eventsOf(hook)[position];
      return event && runsAt(hook.body, event) ? [{ hook, event }] : [];
    }),
  );

  const selected = groupBy(
    runs,
    ({ hook }) => selectManifests([hook], policy).selected.length > 0 && !isLeftOut(filterableOf(hook), policy),
  );
  const crds = [...plan.steps, ...hookTemplates].filter(({ body }) => kindKey(groupVersionKindOf(body)) === CRD);
  const due = mapReportingAll(selected.get(true) ?? [], ({ hook, event }) =>
    resolveManifests([hook], cluster.discovery, policy, crds).map((resource) => ({ ...resource, event })),
  ).flat();
  const leftOut = (selected.get(false) ?? []).map(({ hook }) => filterableOf(hook));
  return {
    due,
    warnings: leftOut.length > 0 ? [`These hooks are left out, and don't run: ${summarizeObjects(leftOut)}.`] : [],
  };
}

/** Decides how a hook's object is written, given what is there under its name. */
export function hookStepFor(hook: DueHook, object: StoredObject | undefined, plan: Plan): HookStep {
  const timing = timingOf(hook, new Set(), plan.policy);
  return {
    ...hook,
    ...timing,
    ...changeForHook(hook, object, plan),
    body: withoutNulls(hook.body),
    live: object,
    phase: isPreHook(hook) ? PHASE_BEFORE_ALL : PHASE_AFTER_ALL,
    isAutoscaled: false,
    // As in Helm, only tasks are waited for. A later object may need a CRD to be established.
    waitUntil:
      hook.settings.verify !== false && (timing.isTask || ['Pod', CRD].includes(kindKey(hook.id)))
        ? 'before-next-phase'
        : 'never',
  };
}

export function isPreHook({ event }: DueHook): boolean {
  return event.startsWith('pre-');
}

/** Checks whether the step creates what a hook may need, and what Helm too creates before any hook. */
export function precedesHooks({ id, action }: Step): boolean {
  return action === 'create' && ['Namespace', CRD].includes(kindKey(id));
}

/** Returns why a delete policy must not delete this object, or undefined if it may. */
export function whyHookStays(hook: Resource, object: StoredObject, plan: Plan): string | undefined {
  if (isAlsoOrdinary(hook, plan)) return 'it is also an ordinary object of the input';
  return whyNotRecreate(hook, { ...hook, object }, plan.policy);
}

/** Returns what the record says while these hooks run. Tests and a teardown's hooks run only when they are asked for. */
export function unfinishedHooksOf(hooks: readonly HookStep[]): UnfinishedHooks | undefined {
  const repeatable = hooks.filter(({ event }) => event !== 'test' && !event.endsWith('-delete'));
  const installs = repeatable
    .filter(({ event }) => event.endsWith('-install'))
    .map(({ chart }) => chart?.releaseName ?? '');
  return repeatable.length > 0 ? { installs: [...new Set(installs)] } : undefined;
}

function occasionFinder(
  plan: Plan,
  cluster: ClusterState,
): (hook: Manifest) => 'install' | 'upgrade' | 'rollback' | 'delete' | undefined {
  const { steps, removals, policy } = plan;
  const { unfinishedHooks, snapshot, hasRecord } = cluster;
  const hasChanges =
    steps.some(({ action, isRecurring }) => action !== 'none' && !isRecurring) ||
    removals.some(({ fate, isRecurring }) => !isRecurring && (fate === 'prune' || fate === 'let-go'));
  const exists = snapshot.members.length > 0 || steps.some(({ action }) => action === 'adopt');
  const isUpgradeWithoutChart = exists && !unfinishedHooks?.installs.includes('');
  return ({ chart }) => {
    if (policy.mode === 'teardown') return policy.runsDeleteHooks ? 'delete' : undefined;
    if (policy.mode !== 'deploy' || (hasRecord && !hasChanges && !unfinishedHooks)) return undefined;
    if (policy.restores) return 'rollback';
    return (chart?.isUpgrade ?? isUpgradeWithoutChart) ? 'upgrade' : 'install';
  };
}

function changeForHook(hook: DueHook, object: StoredObject | undefined, plan: Plan): Change {
  const { policy } = plan;
  if (object === undefined) return { action: 'create', write: 'apply' };
  if (isTerminating(object)) return { action: 'create', write: 'recreate' };
  if (isAlsoOrdinary(hook, plan)) return UNCHANGED;
  const live = { ...hook, object };
  if (!isMember(live, policy.release) && (!isHook(object) || releaseOf(live)) && !policy.adopt)
    throw manifestError(
      hook,
      'this hook would replace an object that is not a hook, and not of this release. To allow that, pass --adopt.',
    );
  refuseRegeneratedValues(hook, object, policy);

  // A finished task can run again only as a new object, whatever its delete policy says.
  const isTask = rulesOf(hook.body).task !== undefined;
  if (!isTask && !hasDeletePolicy(hook.body, 'before-hook-creation')) return { action: 'update', write: 'apply' };
  const reason = whyHookStays(hook, object, plan);
  if (reason === undefined) return { action: 'recreate', write: 'recreate' };
  if (isTask) throw manifestError(hook, `running this hook again would delete it, but ${reason}.`);
  return { action: 'update', write: 'apply', note: 'in place, because deleting it could lose data' };
}

function isAlsoOrdinary({ id }: Resource, { wanted }: Plan): boolean {
  return wanted.some((other) => other.id.name === id.name && identityKey(other.id) === identityKey(id));
}

/** Helm lists hooks by kind, such as a ServiceAccount before a Job, and a tie keeps that order. */
function byWeightAndName(a: Manifest, b: Manifest): number {
  const [first, second] = [a, b].map(({ body: { metadata } }) => metadata.name ?? '') as [string, string];
  return hookWeightOf(a.body) - hookWeightOf(b.body) || Number(first > second) - Number(first < second);
}
