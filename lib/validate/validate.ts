import { InputError, problemAt } from '../errors.ts';
import { ApiError, isDeniedByRbac } from '../kube/api-error.ts';
import { isPreHook } from '../plan/apply/hooks.ts';
import {
  installsWebhooks,
  isWebhookDown,
  laterPrerequisitesFor,
  possiblePrerequisites,
  prerequisitesFor,
} from '../plan/apply/prerequisites.ts';
import { isBlockedByRevisions } from '../plan/apply/secret-quota.ts';
import { isPendingApi } from '../plan/desired/resolve-kinds.ts';
import { possibleBlockersOf, prunedBy } from '../plan/prune/prune-first.ts';
import { targetsNeedingPatch } from '../plan/retirement/targets.ts';
import type { Plan, Removal, Step } from '../plan/types.ts';
import { identityKey, nameOf, summarizeObjects } from '../resource/identity.ts';
import type { StoredObject } from '../resource/object.ts';
import { failureFrom, type Session } from '../session.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { dryRun, dryRunWithoutBlockers } from '../write/dry-run.ts';
import { prepareTarget } from '../write/retirement-patch.ts';
import { retryingAdmission } from '../write/retry-admission.ts';
import type { CascadeCheck } from './cascade-check.ts';
import { isRejection } from './dry-runs.ts';
import { explainRejectedWrite } from './rejected-write.ts';

/** The result of validating a plan. Each key is an `identityKey`. */
export interface Validation {
  /** The steps that are validated at the start of their phase, because they depend on what the run writes first. */
  readonly deferred: readonly string[];
  /** For a preview, the objects as the server would store them. */
  readonly results: Readonly<Record<string, StoredObject>>;
  /** For a preview, what could not be validated, and why. */
  readonly unchecked: readonly string[];
}

/** The result of validating one write. If it has neither `isDeferred` nor a `rejection`, the write is valid. */
export interface WriteCheck extends Pick<Step, 'id' | 'source'> {
  readonly result?: StoredObject;
  readonly isDeferred?: boolean;
  readonly rejection?: string;
  /** Whether the write was rejected for missing permissions, and not for its content. */
  readonly isForbidden?: boolean;
}

export interface Validator extends Session {
  readonly checkCascade: CascadeCheck;
  readonly dryRun: (step: Step) => Promise<StoredObject | undefined>;
}

/** Checks every write of a plan before the first is made, and throws all the server's rejections together. */
export async function validate(validator: Validator, plan: Plan): Promise<Validation> {
  const { steps, removals, policy } = plan;
  if (policy.skipValidation) {
    // Replacements are still validated, so that no object is deleted before the server has accepted the new one.
    const deferred = steps.filter(({ write }) => write.endsWith('recreate')).map(({ id }) => identityKey(id));
    return { deferred, results: {}, unchecked: ['Nothing is validated, because of --skip-plan-validation.'] };
  }
  const [ofSteps, ofHooks] = await Promise.all([
    checkSteps(validator, plan, steps, -Infinity),
    checkHooks(validator, plan),
  ]);
  const checks = [
    ...ofSteps,
    ...ofHooks,
    ...(await mapConcurrently(targetsNeedingPatch(removals), (target) => checkPreparation(validator, target))),
  ];
  const forbidden = checks.filter(({ isForbidden }) => policy.isPreview && isForbidden);
  const problems = checks.flatMap(({ source, id, rejection, isForbidden }) =>
    rejection === undefined || (policy.isPreview && isForbidden)
      ? []
      : [problemAt(source, `${nameOf(id)}: ${rejection}`)],
  );
  if (problems.length > 0) throw new InputError(problems);

  const deferred = checks.filter(({ isDeferred }) => isDeferred);
  const results = checks.flatMap(({ id, result }) =>
    policy.isPreview && result ? [[identityKey(id), result] as const] : [],
  );
  return {
    deferred: deferred.map(({ id }) => identityKey(id)),
    results: Object.fromEntries(results),
    unchecked: [
      ...(forbidden.length > 0
        ? [`Not validated, for lack of the right to write them: ${summarizeObjects(forbidden)}.`]
        : []),
      ...(deferred.length > 0
        ? [`Not validated until the objects that they depend on are written: ${summarizeObjects(deferred)}.`]
        : []),
    ],
  };
}

/** Dry-runs the writes among `steps`, assuming that the phases before `nextPhase` have been written. */
export function checkSteps(
  validator: Validator,
  plan: Plan,
  steps: readonly Step[],
  nextPhase: number,
): Promise<WriteCheck[]> {
  const { client, signal, checkCascade } = validator;
  const ofNeeds = plan.stepsOfNeeds.map((step) => ({ ...step, phase: Number.MIN_SAFE_INTEGER }));
  const prerequisites = possiblePrerequisites([...ofNeeds, ...plan.hooks.filter(isPreHook), ...plan.steps]);
  const written = prerequisites.filter(({ phase }) => phase < nextPhase);
  const pending = prerequisites.filter(({ phase }) => phase >= nextPhase);
  const prunedFirst = prunedBy(nextPhase, plan.removals);
  const retryPolicy = { prerequisites: written, prunedFirst, waitsForWebhooks: false, signal };
  const mayStartWebhook = nextPhase > -Infinity || installsWebhooks([...ofNeeds, ...plan.steps]);

  /** Checks whether the rejection may only be due to an object that this run has yet to write or prune. */
  const isTooEarly = async (step: Step, error: ApiError): Promise<boolean> => {
    const blockers = possibleBlockersOf(step, error, plan.removals).filter(
      ({ earlyPhase = -Infinity }) => earlyPhase > nextPhase,
    );
    await dryRunWithoutBlockers(client, step, blockers);
    if (isWebhookDown(error)) return mayStartWebhook;
    const missing = [...prerequisitesFor(step, error, pending), ...laterPrerequisitesFor(step, error, pending)];
    return missing.length + blockers.length > 0;
  };

  const attempt = async (step: Step): Promise<Pick<WriteCheck, 'result' | 'isDeferred'>> => {
    try {
      return { result: await validator.dryRun(step) };
    } catch (error) {
      // The quota is checked last, so the object has passed every other check.
      if (error instanceof ApiError && isBlockedByRevisions(step, error, plan)) return {};
      if (error instanceof ApiError && (await isTooEarly(step, error))) return { isDeferred: true };
      throw error;
    }
  };

  const writes = steps.filter(({ action }) => action !== 'none');
  return mapConcurrently(writes, async (step): Promise<WriteCheck> => {
    const { id, source } = step;
    signal.throwIfAborted();
    try {
      const [check, loss] = await Promise.all([
        retryingAdmission(step, retryPolicy, () => attempt(step)),
        step.write === 'recreate' && step.live ? checkCascade({ ...step, object: step.live }) : undefined,
      ]);
      return { id, source, ...check, rejection: loss && `it can't be replaced: ${loss}.` };
    } catch (error) {
      if (!isRejection(error)) throw error;
      return {
        id,
        source,
        rejection: await explainRejectedWrite(client, plan, step, error),
        isForbidden: isDeniedByRbac(error),
      };
    }
  });
}

/** Dry-runs the hooks. One that is rejected for lack of anything else in the run is left for its real write to decide. */
async function checkHooks(validator: Validator, plan: Plan): Promise<WriteCheck[]> {
  const hooks = plan.hooks.filter(({ api }) => !isPendingApi(api)).map((hook) => ({ ...hook, phase: Infinity }));
  if (hooks.length === 0) return [];
  const ownValidator = { ...validator, dryRun: (hook: Step) => dryRun(validator.client, hook) };
  const checks = await checkSteps(ownValidator, { ...plan, steps: [...plan.steps, ...hooks] }, hooks, -Infinity);
  // A hook that runs at two events would be reported twice.
  const rejected = checks.filter(({ rejection }) => rejection !== undefined);
  return [...new Map(rejected.map((check) => [`${identityKey(check.id)} ${check.source}`, check])).values()];
}

async function checkPreparation(session: Session, target: Removal): Promise<WriteCheck> {
  const check = { id: target.id, source: target.retirement?.source ?? '' };
  try {
    await prepareTarget(session.client, target, { dryRun: true });
    return check;
  } catch (error) {
    return { ...check, rejection: failureFrom(error, session).detail, isForbidden: isDeniedByRbac(error) };
  }
}
