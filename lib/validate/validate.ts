import { isDeepStrictEqual } from 'node:util';
import { InputError } from '../errors.ts';
import type { ExecutionContext } from '../execute/context.ts';
import { ApiError, hasStatus, lacksRights } from '../kube/api-error.ts';
import { hasSameOwners } from '../ownership/managed-fields.ts';
import { UNCHANGED } from '../plan/apply/action.ts';
import {
  installsWebhooks,
  isWebhookDown,
  laterPrerequisitesFor,
  possiblePrerequisites,
  prerequisitesFor,
} from '../plan/apply/prerequisites.ts';
import { possibleBlockersOf, prunedBy } from '../plan/prune/prune-first.ts';
import { unprepared } from '../plan/retirement/targets.ts';
import type { Plan, Removal, Step } from '../plan/types.ts';
import { type Identity, nameOf, sample } from '../resource/identity.ts';
import type { StoredObject } from '../resource/object.ts';
import { type Session, failureFrom } from '../session.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { prepareTarget } from '../write/retirement-patch.ts';
import { retryingAdmission } from '../write/retry-admission.ts';
import { stepsWithRestarts } from './config-changes.ts';
import { dryRun, dryRunBeside } from './dry-run.ts';
import { explainRefusedWrite } from './refused-write.ts';

export interface Validated {
  readonly step: Step;
  readonly refusal?: string;
  /** The refusal is about the user's rights, not the object. */
  readonly isForbidden?: boolean;
}

/**
 * Dry-runs every change, and throws all the server's refusals together. Suspected drift that is none drops out. In a
 * preview, what the user has no right to write is noted as unchecked.
 */
export async function validate(
  session: Session & Pick<ExecutionContext, 'checkCascade'>,
  plan: Plan,
  { isPreview }: { isPreview: boolean },
): Promise<Plan> {
  const { client } = session;
  if (plan.policy.skipValidation) return withoutValidation({ ...plan, steps: await stepsWithRestarts(client, plan) });
  const results = await withValidatedRestarts(
    session,
    plan,
    await validateSteps(session, plan, plan.steps, -Infinity, { isPreview }),
    { isPreview },
  );
  const refusals = [
    ...results.map(({ step: { id, source }, refusal, isForbidden }) => ({ id, source, refusal, isForbidden })),
    ...(await mapConcurrently(unprepared(plan.removals), (target) => validatePreparation(session, target))),
  ].filter(({ refusal }) => refusal !== undefined);
  const forbidden = refusals.filter(({ isForbidden }) => isPreview && isForbidden);
  const problems = refusals.filter(({ isForbidden }) => !isPreview || !isForbidden);
  if (problems.length > 0)
    throw new InputError(problems.map(({ source, id, refusal }) => `${source}: ${nameOf(id)}: ${refusal}`).join('\n'));
  const unchecked =
    forbidden.length > 0 ? [`Not validated, for lack of the right to write them: ${sample(forbidden)}.`] : [];
  return { ...plan, steps: results.map(({ step }) => step), unchecked: [...plan.unchecked, ...unchecked] };
}

/** Only the dry runs have shown which values change. The restarts that follow from those are validated in turn. */
async function withValidatedRestarts(
  session: Session & Pick<ExecutionContext, 'checkCascade'>,
  plan: Plan,
  results: readonly Validated[],
  purpose: { isPreview: boolean },
): Promise<readonly Validated[]> {
  if (results.some(({ refusal, isForbidden }) => refusal !== undefined && !isForbidden)) return results;
  const steps = await stepsWithRestarts(session.client, { ...plan, steps: results.map(({ step }) => step) });
  const revised = steps.filter((step, index) => step !== results[index]?.step);
  const again = await validateSteps(session, { ...plan, steps }, revised, -Infinity, purpose);
  const resultOf = new Map(revised.map((step, index) => [step, again[index]]));
  return steps.map((step, index) => resultOf.get(step) ?? results[index] ?? { step });
}

/** A dry run is still what tells drift from none, and what must come before a delete. Those wait for their phase. */
function withoutValidation(plan: Plan): Plan {
  const steps = plan.steps.map((step) => ({
    ...step,
    isDeferred: step.mayBeUnchanged || step.write.endsWith('recreate'),
  }));
  return { ...plan, steps, unchecked: [...plan.unchecked, 'Nothing is validated, because of --skip-plan-validation.'] };
}

async function validatePreparation(
  session: Session,
  target: Removal,
): Promise<Omit<Validated, 'step'> & { id: Identity; source: string }> {
  const subject = { id: target.id, source: target.retirement?.source ?? '' };
  try {
    await prepareTarget(session.client, target, { dryRun: true });
    return subject;
  } catch (error) {
    return { ...subject, refusal: failureFrom(error, session).detail, isForbidden: lacksRights(error) };
  }
}

/** Validates `steps` at a time when the phases before `nextPhase` have been written. */
export async function validateSteps(
  { client, redact, signal, checkCascade }: Session & Pick<ExecutionContext, 'checkCascade'>,
  plan: Plan,
  steps: readonly Step[],
  nextPhase: number,
  { isPreview } = { isPreview: false },
): Promise<Validated[]> {
  const prerequisites = possiblePrerequisites(plan.steps);
  const written = prerequisites.filter(({ phase }) => phase < nextPhase);
  const pending = prerequisites.filter(({ phase }) => phase >= nextPhase);
  const prunedFirst = prunedBy(nextPhase, plan.removals);
  const mayStartWebhook = nextPhase > -Infinity || installsWebhooks(plan.steps);

  const attempt = async (step: Step): Promise<Step> => {
    try {
      const result = await dryRun(client, step, { inFull: isPreview || step.mayBeUnchanged });
      if (step.mayBeUnchanged && result && step.live && changesNothing(result, step.live)) {
        return { ...step, ...UNCHANGED, note: undefined, isDeferred: false };
      }
      // What is only in a dry run was never stored, and so has no version.
      const isKnownNew = result !== undefined && !result.metadata.resourceVersion;
      return { ...step, isKnownNew, dryRunResult: isPreview ? result : undefined, isDeferred: false };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const blockers = possibleBlockersOf(step, error, plan.removals).filter(
        ({ earlyPhase = -Infinity }) => earlyPhase > nextPhase,
      );
      await dryRunBeside(client, step, blockers);
      const causes = [
        ...prerequisitesFor(step, error, pending),
        ...laterPrerequisitesFor(step, error, pending),
        ...blockers,
      ];
      const isTooEarly = isWebhookDown(error) ? mayStartWebhook : causes.length > 0;
      if (isTooEarly) return { ...step, isDeferred: true };
      throw error;
    }
  };

  const changed = steps.filter(({ action }) => action !== 'none');
  const results = await mapConcurrently(changed, async (step): Promise<Validated> => {
    signal.throwIfAborted();
    try {
      const retryPolicy = { prerequisites: written, prunedFirst, waitsForWebhooks: false, signal };
      const [validated, loss] = await Promise.all([
        retryingAdmission(step, retryPolicy, () => attempt(step)),
        step.write === 'recreate' && step.live ? checkCascade({ ...step, object: step.live }) : undefined,
      ]);
      return {
        step: validated,
        refusal: validated.write === 'none' ? undefined : loss && `it can't be replaced: ${loss}.`,
      };
    } catch (error) {
      if (!(error instanceof ApiError) || hasStatus(error, 401, 429, 502, 503, 504)) throw error;
      return {
        step,
        refusal: await explainRefusedWrite({ client, redact }, plan, step, error),
        isForbidden: lacksRights(error),
      };
    }
  });
  const resultOf = new Map(changed.map((step, index) => [step, results[index]]));
  return steps.map((step) => resultOf.get(step) ?? { step });
}

/** Of an object that was listed without its content, the owners have to tell: a change would make davit one. */
function changesNothing(dryRunResult: StoredObject, live: StoredObject): boolean {
  const { metadata: _metadata, status: _status, ...content } = live;
  const isSame = Object.keys(content).every((key) => isDeepStrictEqual(dryRunResult[key], content[key]));
  return isSame && hasSameOwners(dryRunResult, live);
}
