import { ClusterError } from '../errors.ts';
import type { ApiError } from '../kube/api-error.ts';
import { possibleBlockersOf } from '../plan/prune/prune-first.ts';
import type { Plan, Step } from '../plan/types.ts';
import { explainRefusedFields } from './refused-fields.ts';
import { nameOf } from '../resource/identity.ts';
import { explainCauses, explainRefusal, isAboutChange } from '../kube/explain-api-error.ts';
import type { Connection } from '../execute/context.ts';

/** Explains why the server refused a step, with what the live object and the rest of the plan have to do with it. */
export async function explainRefusedWrite(
  { cluster, redact }: Pick<Connection, 'cluster' | 'redact'>,
  { removals }: Plan,
  step: Step,
  error: ApiError,
): Promise<string> {
  const blockers = possibleBlockersOf(step, error, removals).filter(({ earlyPhase }) => earlyPhase === undefined);
  const names = blockers.slice(0, 5).map(({ id }) => nameOf(id));
  if (names.length > 0) {
    const advice = `To delete ${names.length > 1 ? 'them' : 'it'} just before this write, pass --prune-first ${names.join(' ')}.`;
    return `${explainRefusal(error, redact)}\nWhat has left the templates may be in the way. ${advice}`;
  }
  const fields = error.causes.filter(isAboutChange).flatMap(({ field }) => field ?? []);
  if (fields.length === 0) return explainRefusal(error, redact);
  const live = await cluster.get(step).catch((failure: unknown) => {
    if (!(failure instanceof ClusterError)) throw failure;
  });
  const explanation = live && explainRefusedFields(step, live, fields);
  if (!explanation) return explainRefusal(error, redact);
  const others = error.causes.filter((cause) => !isAboutChange(cause));
  return [...(others.length > 0 ? [explainCauses(others, redact)] : []), redact(explanation)].join('\n');
}
