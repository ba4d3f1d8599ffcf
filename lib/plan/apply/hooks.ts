import { GuardError, mapReportingAll } from '../../errors.ts';
import { CRD } from '../../kinds/custom-resource-definition.ts';
import { rulesOf } from '../../kinds/index.ts';
import { PHASE } from '../../kinds/kind.ts';
import { toolManaging } from '../../ownership/other-tools.ts';
import {
  hasDeletePolicy,
  type HookEvent,
  hookWeightOf,
  isHook,
  runsAt,
  type UnfinishedHooks,
} from '../../resource/hooks.ts';
import { groupVersionKindOf, type Identity, identityKey, kindKey, summarizeObjects } from '../../resource/identity.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import { isMember, releaseOf } from '../../resource/ownership-marks.ts';
import { type Manifest, manifestError, type Resource } from '../../resource/resource.ts';
import { groupBy } from '../../util/group-by.ts';
import type { ClusterState } from '../cluster-state.ts';
import { filterableOf, isLeftOut } from '../desired/filter.ts';
import { resolveManifests } from '../desired/resolve-kinds.ts';
import { selectManifests } from '../desired/scope.ts';
import { isNamedBy } from '../prune/consent.ts';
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
export function dueHooks(
  plan: Plan,
  cluster: ClusterState,
): { due: DueHook[]; postponed: Plan['postponedHooks']; warnings: string[] } {
  const { hookTemplates, policy } = plan;
  if (hookTemplates.length === 0) return { due: [], postponed: [], warnings: [] };
  const eventsOf = eventFinder(plan, cluster);
  const ordered = selectManifests(
    hookTemplates.filter((hook) => eventsOf(hook).some(Boolean)),
    policy,
  ).selected.toSorted(byWeightAndName);
  const runs = [0, 1, 2].flatMap((position) =>
    ordered.flatMap((hook) => {
      const event = eventsOf(hook)[position];
      return event ? [{ hook, event }] : [];
    }),
  );

  const byFilter = groupBy(runs, ({ hook }) => isLeftOut(filterableOf(hook), policy));
  const [included = [], leftOut = []] = [byFilter.get(false), byFilter.get(true)];
  mapReportingAll(leftOut, ({ hook, event }) => {
    // The next run would be an upgrade, and the hook would never run.
    const installsAnyway = plan.steps.some(
      (step) => step.action !== 'none' && step.chart?.releaseName === hook.chart?.releaseName,
    );
    if (event === 'pre-install' && installsAnyway)
      throw manifestError(
        hook,
        "a first install can't leave out this pre-install hook. Include it, or deploy the whole input.",
      );
  });
  const crds = [...plan.steps, ...plan.stepsOfNeeds, ...hookTemplates].filter(
    ({ body }) => kindKey(groupVersionKindOf(body)) === CRD,
  );
  const due = mapReportingAll(included, ({ hook, event }) =>
    resolveManifests([hook], cluster.discovery, policy, crds).map((resource) => ({ ...resource, event })),
  ).flat();
  const postponed = leftOut.filter(({ event }) => event !== 'test');
  const names = summarizeObjects([...new Set(postponed.map(({ hook }) => hook))].map(filterableOf));
  return {
    due,
    postponed: postponed.map(({ hook, event }) => ({ event, chart: hook.chart })),
    warnings: names ? [`These hooks are left out, and wait for the next deploy that includes them: ${names}.`] : [],
  };
}

/** Throws if a teardown would run delete hooks against objects that another tool now manages, and that stay. */
export function refuseDeleteHooksAfterTakeover({ hooks, removals, policy }: Plan): void {
  const tool =
    policy.mode === 'teardown' && hooks.length > 0
      ? removals.map(({ object }) => toolManaging(object)).find(Boolean)
      : undefined;
  if (tool)
    throw new GuardError(
      `${tool} has taken over objects of this release, and its delete hooks could destroy them. Leave out --run-delete-hooks.`,
    );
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

/**
 * Returns the steps that are written before any hook. Helm too creates the namespace and CRDs first. And a chart's hook
 * may need a Secret from another file of the input, which would be there before Helm is run.
 */
export function stepsBeforeHooks({ hooks, steps }: Plan): Step[] {
  const preHooks = hooks.filter(isPreHook);
  const areFromCharts = preHooks.every(({ chart }) => chart);
  const isFirst = (step: Step): boolean =>
    (step.action === 'create' && isDefinition(step)) ||
    (areFromCharts && !step.chart && step.phase === PHASE.configuration);
  return preHooks.length > 0 ? steps.filter(isFirst) : [];
}

function isDefinition({ id }: { readonly id: Identity }): boolean {
  return ['Namespace', CRD].includes(kindKey(id));
}

/** Returns why a delete policy must not delete this object, or undefined if it may. */
export function whyHookStays(hook: Resource, object: StoredObject, plan: Plan): string | undefined {
  if (isAlsoOrdinary(hook, plan)) return 'it is also an ordinary object of the input';
  return whyNotRecreate(hook, { ...hook, object }, plan.policy);
}

/** Returns what the record says while these hooks run. Tests and a teardown's hooks run only when they are asked for. */
export function unfinishedHooksOf(hooks: readonly Pick<HookStep, 'event' | 'chart'>[]): UnfinishedHooks | undefined {
  const repeatable = hooks.filter(({ event }) => event !== 'test' && !event.endsWith('-delete'));
  const installs = repeatable
    .filter(({ event }) => event.endsWith('-install'))
    .map(({ chart }) => chart?.releaseName ?? '');
  return repeatable.length > 0 ? { installs: [...new Set(installs)] } : undefined;
}

/** Returns a function that gives the events at which a hook runs: one before the writes, one after, and the test. */
function eventFinder(
  plan: Plan,
  { unfinishedHooks, snapshot, hasRecord }: ClusterState,
): (hook: Manifest) => (HookEvent | undefined)[] {
  const { steps, removals, policy } = plan;
  const hasChanges =
    steps.some(({ action, isRecurring }) => action !== 'none' && !isRecurring) ||
    removals.some(({ fate, isRecurring }) => !isRecurring && (fate === 'prune' || fate === 'let-go'));
  const exists = [...snapshot.members, ...steps.filter(({ action }) => action === 'adopt')].some(
    (object) => !isDefinition(object),
  );
  const namedTerms = policy.only.filter((term) => term.includes('/') && !term.includes('='));
  const candidatesOf = (hook: Manifest): [before: HookEvent[], after: HookEvent[]] => {
    if (policy.mode === 'teardown' && policy.runsDeleteHooks) return [['pre-delete'], ['post-delete']];
    const isDue =
      hasChanges || !hasRecord || unfinishedHooks !== undefined || isNamedBy(namedTerms, filterableOf(hook).id);
    if (policy.mode !== 'deploy' || !isDue) return [[], []];
    if (policy.restores) return [['pre-rollback'], ['post-rollback']];
    if (!(hook.chart?.isUpgrade ?? exists)) return [['pre-install'], ['post-install']];
    // An install that got as far as writing its objects is not repeated, but its post-install hooks are still owed.
    const isInstallUnfinished = unfinishedHooks?.installs.includes(hook.chart?.releaseName ?? '');
    return [['pre-upgrade'], isInstallUnfinished ? ['post-install', 'post-upgrade'] : ['post-upgrade']];
  };
  const tests: HookEvent[] = policy.runsTests ? ['test'] : [];
  return (hook) => [...candidatesOf(hook), tests].map((events) => events.find((event) => runsAt(hook.body, event)));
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
