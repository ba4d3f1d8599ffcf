import { InputError } from '../errors.ts';
import { ApiError, hasStatus } from '../kube/api-error.ts';
import { UNCHANGED } from '../plan/change.ts';
import { ownsSameFields } from '../plan/fields.ts';
import type { Plan, Step } from '../plan/plan.ts';
import { installsWebhooks, isWebhookDown, possiblePrerequisites, prerequisitesFor } from '../plan/prerequisites.ts';
import { manifestError } from '../resource/resource.ts';
import { dryRun } from './dry-run.ts';
import { explainRefusal } from './refusals.ts';
import { mapConcurrently, type Connection } from './run.ts';
import { whileSettling } from './settling.ts';

export interface Validated {
  readonly step: Step;
  readonly refusal?: string;
}

/** Dry-runs every change, and throws all the server's refusals together. Suspected drift that is none drops out. */
export async function validate(connection: Connection, plan: Plan): Promise<Plan> {
  const results = await validateSteps(connection, plan, plan.steps, -Infinity);
  const problems = results.flatMap(({ step, refusal }) => (refusal ? [manifestError(step, refusal).message] : []));
  if (problems.length > 0) throw new InputError(problems.join('\n'));
  return { ...plan, steps: results.map(({ step }) => step) };
}

/** Validates `steps` at a time when the phases before `nextPhase` have been written. */
export function validateSteps(
  { cluster, redact, signal }: Connection,
  plan: Plan,
  steps: readonly Step[],
  nextPhase: number,
): Promise<Validated[]> {
  const prerequisites = possiblePrerequisites(plan.steps);
  const written = prerequisites.filter(({ phase }) => phase < nextPhase);
  const pending = prerequisites.filter(({ phase }) => phase >= nextPhase);
  const mayStartWebhook = nextPhase > -Infinity || installsWebhooks(plan.steps);

  const attempt = async (step: Step): Promise<Step> => {
    try {
      const result = await dryRun(cluster, step);
      const isNoDrift = step.isSuspectedDrift && result && step.live && ownsSameFields(result, step.live);
      return { ...step, ...(isNoDrift && { ...UNCHANGED, note: undefined }), isDeferred: false };
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const isTooEarly = isWebhookDown(error) ? mayStartWebhook : prerequisitesFor(step, error, pending).length > 0;
      if (isTooEarly) return { ...step, isDeferred: true };
      throw error;
    }
  };

  return mapConcurrently(steps, async (step): Promise<Validated> => {
    if (step.action === 'none') return { step };
    signal.throwIfAborted();
    try {
      const excuses = { prerequisites: written, waitsForWebhooks: false, signal };
      return { step: await whileSettling(step, excuses, () => attempt(step)) };
    } catch (error) {
      if (!(error instanceof ApiError) || hasStatus(error, 401, 429, 502, 503, 504)) throw error;
      return { step, refusal: explainRefusal(error, redact) };
    }
  });
}
