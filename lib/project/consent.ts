import { differencesBetween, pinChanges } from '../approval/changes.ts';
import type { SavedEnvironmentPlan } from '../approval/saved-plan.ts';
import type { EnvironmentResult, TargetResult } from '../environment-result.ts';
import { GuardError } from '../errors.ts';
import { CRD } from '../kinds/custom-resource-definition.ts';
import { dataLossRiskOf } from '../kinds/index.ts';
import {
  askApproval,
  checkPlanTarget,
  confirmDeletions,
  describePlan,
  type GateOptions,
  Gates,
} from '../pipeline/gates.ts';
import { needsLock } from '../pipeline/take-lock.ts';
import { describeDeletions } from '../plan/prune/confirmation-list.ts';
import { hasConsent } from '../plan/prune/consent.ts';
import type { Plan, Removal, Step } from '../plan/types.ts';
import { redactResult } from '../redaction/output.ts';
import { identityKey, kindKey, nameOf } from '../resource/identity.ts';
import { isTerminating } from '../resource/object.ts';
import type { Target } from '../resource/target.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { groupBy } from '../util/group-by.ts';
import { plannedAmong, type PlannedTarget, type PlannedTargets, type TurnLimits } from './plans.ts';
import { isSkipped, throwFailures } from './prepare.ts';
import { type ConnectedTarget, type EnvironmentRun, planningQueue, resultOf } from './run.ts';

// One question, or one saved plan, covers a whole run. No target may then do more at its turn.

/** A saved plan for an environment, and the file that it came from. */
export type SavedPlans = SavedEnvironmentPlan & { readonly path: string };

/** Returns a target's part of a saved plan. */
export function savedPlanFor(saved: SavedPlans | undefined, { name }: Target): GateOptions['savedPlan'] {
  if (saved === undefined) return undefined;
  const plan = saved.targets[name];
  if (plan) return { ...plan, path: saved.path };
  throw new GuardError(`The plan in ${saved.path} does not cover this target, so nothing was changed.`);
}

/** Throws unless every target's plan is the one that was saved. */
export async function checkSavedPlans(
  planned: PlannedTargets<ConnectedTarget>,
  saved: SavedPlans | undefined,
): Promise<void> {
  if (saved === undefined) return;
  const targets = plannedAmong(planned);
  const inQueue = planningQueue();
  const checks = targets.map(([{ target }, { release, plan }]) =>
    inQueue(async () => {
      const savedPlan = savedPlanFor(saved, target);
      await checkPlanTarget(release, savedPlan);
      await new Gates(release, { savedPlan }).checkSavedPlan(plan);
    }),
  );
  throwFailures(
    targets.map(([each]) => each),
    await Promise.allSettled(checks),
  );
}

/** Asks the run's questions, and throws unless the answer is yes. Returns the limits of each target's turn. */
export async function askOnce<Each extends ConnectedTarget>(
  run: EnvironmentRun,
  planned: PlannedTargets<Each>,
  saved: SavedPlans | undefined,
): Promise<Map<Each, TurnLimits>> {
  await checkSavedPlans(planned, saved);
  const targets = plannedAmong(planned);
  const asksApproval = run.approve !== undefined && targets.some(([, { release, plan }]) => needsLock(release, plan));
  const approved = new Map(
    await mapConcurrently(
      asksApproval ? targets : [],
      async ([each, { release, plan }]) => [each, await pinChanges(release, plan, plan.manifests)] as const,
    ),
  );
  if (asksApproval)
    await askApproval(run.approve, redactResult(await previewOfAll(run, planned), run.redact), run.signal);

  const heldByOthers = removalsHeldByOthers(targets);
  const deletions = targets.flatMap(([each, target]) =>
    [
      ...describeDeletions(target.plan),
      ...heldByOthers([each, target]).map(
        ({ id }) => `prune ${nameOf(id)}, if nothing needs it once the other releases are gone`,
      ),
    ].map((deletion) => `[${each.target.name}] ${deletion}`),
  );
  await confirmDeletions(run.confirm, deletions, run.signal);

  const hasWaited = asksApproval || (run.confirm !== undefined && deletions.length > 0);
  const limitsOf = ([each, target]: [Each, PlannedTarget]): TurnLimits => {
    const { release, plan } = target;
    const prunes = [
      ...plan.removals.filter(({ fate }) => fate === 'prune' || fate === 'waiting'),
      ...heldByOthers([each, target]),
    ];
    return {
      hasWaited,
      savedPlan: savedPlanFor(saved, each.target),
      confirmedPrunes: Object.fromEntries(prunes.map(({ id }) => [identityKey(id), true])),
      async checkPlan(current) {
        const pinned = approved.get(each);
        const unapproved = pinned
          ? differencesBetween(pinned, await pinChanges(release, current, current.manifests), each.target.namespace)
          : [];
        const messages = [...unconfirmedReplacements(plan, current), ...unapproved];
        if (messages.length > 0)
          throw new GuardError(
            ['Its plan has changed since the run began, so it was left as it is. Run it again.', ...messages].map(
              (message) => ({ message }),
            ),
          );
      },
    };
  };
  return new Map(targets.map((target) => [target[0], limitsOf(target)]));
}

/** Returns the plans of all targets, as `davit plan` shows them. */
export async function previewOfAll(
  run: EnvironmentRun,
  planned: PlannedTargets<ConnectedTarget>,
): Promise<EnvironmentResult> {
  const heldByOthers = removalsHeldByOthers(plannedAmong(planned));
  const targets = await mapConcurrently([...planned], async ([each, preparation]): Promise<TargetResult> => {
    const { target } = each;
    if (isSkipped(preparation)) return { target, status: 'skipped', reason: preparation.skipped };
    const plan = preparation.preview ?? (await describePlan(preparation.release, preparation.plan));
    const held = new Set(heldByOthers([each, preparation]).map(({ id }) => identityKey(id)));
    const waiting = { fate: 'waiting', reason: 'until the other releases are gone and nothing else keeps it' } as const;
    const removals = plan.removals.map((removal) =>
      held.has(identityKey(removal.id)) ? { ...removal, ...waiting } : removal,
    );
    return { target, status: 'succeeded', plan: { ...plan, removals } };
  });
  return resultOf(run, targets);
}

type Planned = readonly [ConnectedTarget, PlannedTarget];

/** Returns a function that gives the objects that a target retains now, and may prune after the other targets' turns. */
function removalsHeldByOthers(targets: readonly Planned[]): (target: Planned) => Removal[] {
  const byCluster = groupBy(targets, ([{ cluster }]) => cluster);
  return ([{ cluster }, { plan }]) => ((byCluster.get(cluster)?.length ?? 0) > 1 ? removalsThatMayBeFreed(plan) : []);
}

/** In a teardown, a Namespace or a CRD is retained at first, because the other releases' objects are still there. */
function removalsThatMayBeFreed({ removals, policy }: Plan): Removal[] {
  if (policy.mode !== 'teardown') return [];
  const needsConsent = (removal: Removal): boolean =>
    dataLossRiskOf(removal) !== undefined && kindKey(removal.id) !== CRD && !hasConsent(removal.id, policy);
  return removals.filter((removal) => removal.fate === 'retain' && !needsConsent(removal));
}

/** A task is replaced whenever it has failed or changed, which is routine. */
function unconfirmedReplacements(confirmed: Plan, current: Plan): string[] {
  const replacedBy = ({ steps }: Plan): Step[] =>
    steps.filter(({ write, live, isTask }) => write.endsWith('recreate') && live && !isTerminating(live) && !isTask);
  const keys = new Set(replacedBy(confirmed).map(({ id }) => identityKey(id)));
  return replacedBy(current)
    .filter(({ id }) => !keys.has(identityKey(id)))
    .map(({ id }) => `It would now delete and recreate ${nameOf(id)}.`);
}
