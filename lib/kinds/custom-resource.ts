import { type StoredObject, valueAt } from '../resource/object.ts';
import { defineKind, failed, type Health, type HealthContext, PHASE, progressing, ready, unverified } from './kind.ts';
import { conditionIndicators, conditionsIn, summaryOf } from './status/conditions.ts';
import { replicaIndicators } from './status/counts.ts';
import { fieldIndicators } from './status/fields.ts';
import { isParent, parentIndicators, withoutFormerParents } from './status/parents.ts';
import { partsOf, type StatusPart } from './status/parts.ts';
import {
  unlessStatusIsStale,
  type StatusIndicator,
  generationIn,
  newestGeneration,
  NOT_OBSERVED,
} from './status/status.ts';

/**
 * The rules for any kind that is not built in. They rely on operators' conventions: see
 * docs/reference/custom-resources.md.
 */
export const customResource = defineKind<unknown>({
  phase: PHASE.customResources,
  advice: "Check that its operator is running, and read the operator's log.",
  health,
});

const PAUSE_FIELDS = ['suspend', 'suspended', 'pause', 'paused'];

function health(object: StoredObject, context: HealthContext): Health {
  const parts = withoutFormerParents(partsOf(object));
  const indicators = currentIndicators(object, parts);
  const observedGeneration = oldestGeneration(object, parts);
  const first = (meaning: StatusIndicator['meaning']): StatusIndicator | undefined =>
    indicators.find((each) => each.meaning === meaning);
  const fromIndicator = (indicator: StatusIndicator): Health =>
    unlessStatusIsStale(healthFrom(indicator), object, context, indicator);

  const problem = first('final') ?? first('failed') ?? first('error');
  if (problem) return fromIndicator(problem);
  // The operator of a suspended object does no work, and may never observe the new generation.
  const pauseField = PAUSE_FIELDS.find((field) => valueAt(object, 'spec', field) === true);
  if (pauseField) return unverified(`spec.${pauseField} is true`);
  const work = first('in-progress');
  if (work) return fromIndicator(work);
  const pause = first('paused');
  // A paused operator may update observedGeneration on its `Paused` condition only.
  if (pause?.observedGeneration !== undefined) return healthFrom(pause);
  if (isBehind(object, observedGeneration)) return NOT_OBSERVED;
  const success = pause ?? first('ready');
  return success ? fromIndicator({ ...success, observedGeneration }) : healthWithoutIndicators(object, context);
}

/** Returns the status's indicators, except those about an earlier generation and those that its summary overrules. */
function currentIndicators(object: StoredObject, parts: readonly StatusPart[]): StatusIndicator[] {
  const statusGeneration = generationIn(valueAt(object, 'status', 'observedGeneration'));
  const isReady = parts.some((part) => part.depth === 0 && summaryOf(conditionsIn(part))?.status === 'True');
  const current = [
    ...parts.flatMap(conditionIndicators),
    ...parentIndicators(object, parts),
    ...fieldIndicators(object.kind, parts),
    ...replicaIndicators(object, parts),
  ].filter(({ observedGeneration = statusGeneration }) => !isBehind(object, observedGeneration));
  // The components of a paused object are expected to be down.
  const isPaused = current.some(({ meaning, isMinor }) => meaning === 'paused' && !isMinor);
  return isReady || isPaused ? current.filter(({ isMinor }) => !isMinor) : current;
}

/** Returns the oldest observedGeneration among the status, its summary condition and its Gateway API parents. */
function oldestGeneration(object: StoredObject, parts: readonly StatusPart[]): number | undefined {
  const generations = parts.filter(hasOwnGeneration).map((part) => {
    const conditions = conditionsIn(part);
    const summary = summaryOf(conditions);
    return summary ? summary.observedGeneration : newestGeneration(conditions);
  });
  return [generationIn(valueAt(object, 'status', 'observedGeneration')), ...generations]
    .filter((generation) => generation !== undefined)
    .sort((a, b) => a - b)[0];
}

/**
 * Checks whether a part's observedGeneration refers to this object. Other nested conditions may have been copied from
 * another object, along with that object's generation.
 */
function hasOwnGeneration(part: StatusPart): boolean {
  return part.depth === 0 || isParent(part);
}

function isBehind({ metadata }: StoredObject, observedGeneration: number | undefined): boolean {
  return observedGeneration !== undefined && observedGeneration < (metadata.generation ?? 0);
}

function healthFrom({ meaning, detail }: StatusIndicator): Health {
  switch (meaning) {
    case 'final':
      return failed(detail);
    case 'failed':
      return { state: 'progressing', detail, badSigns: [{ key: 'failure', detail }] };
    // An error is not a bad sign: it can last for minutes while an object that this one refers to starts up.
    case 'error':
    case 'in-progress':
      return progressing(detail);
    case 'paused':
      return unverified(detail);
    case 'ready':
      return ready(detail);
  }
}

function healthWithoutIndicators(object: StoredObject, { wasWritten, api }: HealthContext): Health {
  const conditions = valueAt(object, 'status', 'conditions');
  if (Array.isArray(conditions) && conditions.length === 0) return progressing('waiting for its first condition');
  return {
    state: wasWritten && api.hasStatus ? 'silent' : 'unverified',
    detail: 'its status does not say whether it is ready',
  };
}
