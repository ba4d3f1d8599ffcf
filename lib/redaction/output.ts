import type { EnvironmentResult, TargetResult } from '../environment-result.ts';
import { DavitError } from '../errors.ts';
import type {
  FieldChange,
  ObjectResult,
  Outcome,
  Preview,
  ReleaseHistory,
  ReleaseList,
  ReleaseStatus,
  RemovalResult,
  RunEvent,
} from '../events.ts';
import { type Fields, isFields, isSecret, type KubeObject, valueAt, withValueAt } from '../resource/object.ts';
import { HIDDEN, type Redact } from './redactor.ts';
import { redactChange, redactValue } from './values.ts';

// Everything that leaves a run passes through this file: its events, its result, and the error that ends it.
// Identities are left as they are, and so are the notes and reasons that davit builds from identities alone. If a
// Secret holds the word `postgres`, the advice `--allow-delete PersistentVolumeClaim/postgres-0` must still work.

export type RunResult = Outcome | Preview | ReleaseStatus | ReleaseHistory | ReleaseList | EnvironmentResult;

export function redactEvent(event: RunEvent, redact: Redact): RunEvent {
  switch (event.type) {
    case 'warning':
      return { ...event, message: redact(event.message) };
    case 'target-finished':
      return { ...event, message: event.message && redact(event.message) };
    case 'progress':
      return { ...redactDetail(event, redact), badSign: event.badSign && redact(event.badSign) };
    case 'bad-sign':
      return redactDetail(event, redact);
    case 'verdict':
      return { ...event, result: redactObjectResult(event.result, redact) };
    case 'removal':
      return { ...event, result: redactRemoval(event.result, redact) };
    case 'undone':
      return { ...event, result: redactDetail(event.result, redact) };
    case 'finished':
      return { ...event, outcome: redactOutcome(event.outcome, redact) };
    // A log line is redacted before it is cut to length. The other events hold no text from the input or the cluster.
    case 'log':
    case 'connected':
    case 'stage':
    case 'namespace':
    case 'planned':
    case 'restoring':
    case 'phase':
    case 'hooks':
    case 'written':
    case 'prepared':
    case 'pruning':
    case 'environment':
    case 'wave':
    case 'target-started':
    case 'soak':
    case 'check-passed':
    case 'going-back':
      return event;
  }
}

export function redactResult<Result extends RunResult>(result: Result, redact: Redact): Result;
export function redactResult(result: RunResult, redact: Redact): RunResult {
  if ('targets' in result)
    return {
      ...result,
      targets: result.targets.map((target) => redactTarget(target, redact)),
      problems: result.problems.map(redact),
    };
  if ('releases' in result) return result;
  if ('revisions' in result)
    return result.objects
      ? { ...result, objects: result.objects.map((object) => redactObject(object, redact)) }
      : result;
  if ('problems' in result) return redactOutcome(result, redact);
  if ('steps' in result) return redactPreview(result, redact);
  const members = result.members.map((member) => redactDetail(member, redact));
  return { ...result, members, unchecked: result.unchecked.map(redact) };
}

/** Redacts an error in place, so that it keeps its class. Any error of the server may quote the request. */
export function redactError(error: unknown, redact: Redact): unknown {
  if (!(error instanceof Error)) return error;
  // Reflect doesn't throw if the error is frozen, as the reason of a caller's AbortSignal may be.
  for (const key of ['message', 'stack'] as const) Reflect.set(error, key, redact(error[key] ?? ''));
  if (error instanceof DavitError) {
    const problems = error.problems.map((problem) => ({ ...problem, message: redact(problem.message) }));
    Reflect.set(error, 'problems', problems);
  }
  // An ApiError repeats its message field by field.
  if ('causes' in error) Reflect.set(error, 'causes', []);
  return error;
}

/** Hides what a diff hides of a Secret, which is all but its type and labels. */
function redactObject({ apiVersion, kind, metadata, ...content }: KubeObject, redact: Redact): KubeObject {
  const { name, namespace, ...rest } = metadata;
  const redacted = redactValue({ metadata: rest, ...content }, redact) as KubeObject;
  const object = {
    apiVersion,
    kind,
    ...(redacted as Fields),
    metadata: { name, ...(namespace && { namespace }), ...redacted.metadata },
  };
  if (!isSecret(object)) return object;
  return [['data'], ['metadata', 'annotations']].reduce((secret, path) => {
    const values = valueAt(secret, ...path);
    return isFields(values)
      ? withValueAt(secret, path, Object.fromEntries(Object.keys(values).map((key) => [key, HIDDEN])))
      : secret;
  }, object);
}

/** What `render` returns is left as it is. */
function redactTarget(result: TargetResult, redact: Redact): TargetResult {
  const redactRun = <Run extends Pick<TargetResult, 'outcome' | 'error'>>(run: Run): Run => ({
    ...run,
    ...(run.outcome && { outcome: redactOutcome(run.outcome, redact) }),
    ...(run.error && { error: { ...run.error, message: redact(run.error.message) } }),
  });
  const { plan, release, history, rollback } = result;
  return {
    ...redactRun(result),
    ...(plan && { plan: redactResult(plan, redact) }),
    ...(release && { release: redactResult(release, redact) }),
    ...(history && { history: redactResult(history, redact) }),
    ...(rollback && { rollback: redactRun(rollback) }),
  };
}

function redactDetail<Holder extends { readonly detail: string }>(holder: Holder, redact: Redact): Holder {
  return { ...holder, detail: redact(holder.detail) };
}

function redactOutcome(outcome: Outcome, redact: Redact): Outcome {
  const { objects, removals, problems, rollback } = outcome;
  return {
    ...outcome,
    objects: objects.map((result) => redactObjectResult(result, redact)),
    removals: removals.map((result) => redactRemoval(result, redact)),
    problems: problems.map(redact),
    ...(rollback && { rollback: rollback.map((result) => redactDetail(result, redact)) }),
  };
}

function redactObjectResult(result: ObjectResult, redact: Redact): ObjectResult {
  if (result.diagnosis === undefined) return redactDetail(result, redact);
  const { events, causes, omissions, advice } = result.diagnosis;
  const diagnosis = {
    events: events.map(redact),
    causes: causes.map((cause) => ({ ...redactDetail(cause, redact), events: cause.events.map(redact) })),
    advice,
    omissions: omissions.map(redact),
  };
  return { ...redactDetail(result, redact), diagnosis };
}

/** Only the detail of a failed removal quotes the server. The others are a guard's reason. */
function redactRemoval(result: RemovalResult, redact: Redact): RemovalResult {
  return result.fate === 'failed' || result.fate === 'timed-out' ? redactDetail(result, redact) : result;
}

function redactPreview(preview: Preview, redact: Redact): Preview {
  const redactDiff = <Holder extends { readonly diff: readonly FieldChange[] }>(holder: Holder): Holder => ({
    ...holder,
    diff: holder.diff.map((change) => redactChange(change, redact)),
  });
  const { steps, removals, unchecked } = preview;
  return {
    ...preview,
    steps: steps.map(redactDiff),
    removals: removals.map(redactDiff),
    unchecked: unchecked.map(redact),
  };
}
