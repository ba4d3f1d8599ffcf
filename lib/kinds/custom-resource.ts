import { type StoredObject, valueAt } from '../resource/object.ts';
import { defineKind, failed, type Health, type HealthContext, PHASE, progressing, ready, unverified } from './kind.ts';
import { conditionFindings, conditionsIn, summaryOf } from './status/conditions.ts';
import { countFindings } from './status/counts.ts';
import { fieldFindings } from './status/fields.ts';
import { isParent, parentFindings, withoutFormerParents } from './status/parents.ts';
import { partsOf, type StatusPart } from './status/parts.ts';
import { discountingStaleStatus, type Finding, generationIn, newestGeneration, NOT_OBSERVED } from './status/status.ts';

/** Any kind that is not built in. It is judged by the conventions that operators follow: see docs/custom-resources.md. */
export const customResource = defineKind<unknown>({
  phase: PHASE.customResources,
  advice: 'Check that its operator is running, and read the log of that.',
  health,
});

const PAUSE_FIELDS = ['suspend', 'suspended', 'pause', 'paused'];

function health(object: StoredObject, context: HealthContext): Health {
  const parts = withoutFormerParents(partsOf(object));
  const findings = currentFindings(object, parts);
  const observedGeneration = oldestGeneration(object, parts);
  const first = (meaning: Finding['meaning']): Finding | undefined => findings.find((each) => each.meaning === meaning);
  const fromFinding = (finding: Finding): Health =>
    discountingStaleStatus(healthFrom(finding), object, context, finding);

  const trouble = first('final') ?? first('failed') ?? first('troubled');
  if (trouble) return fromFinding(trouble);
  // A suspended object's operator finishes no work, and may never look at the new generation.
  const pauseField = PAUSE_FIELDS.find((field) => valueAt(object, 'spec', field) === true);
  if (pauseField) return unverified(`spec.${pauseField} is true`);
  const work = first('working');
  if (work) return fromFinding(work);
  const pause = first('paused');
  // A paused operator may bring only its `Paused` condition up to this generation.
  if (pause?.observedGeneration !== undefined) return healthFrom(pause);
  if (isBehind(object, observedGeneration)) return NOT_OBSERVED;
  const success = pause ?? first('ready');
  return success ? fromFinding({ ...success, observedGeneration }) : withoutFindings(object, context);
}

/** All that the status says, less what is about an earlier generation, and less what its summary overrules. */
function currentFindings(object: StoredObject, parts: readonly StatusPart[]): Finding[] {
  const ofStatus = generationIn(valueAt(object, 'status', 'observedGeneration'));
  const isReady = parts.some((part) => part.depth === 0 && summaryOf(conditionsIn(part))?.status === 'True');
  const current = [
    ...parts.flatMap(conditionFindings),
    ...parentFindings(object, parts),
    ...fieldFindings(object.kind, parts),
    ...countFindings(object, parts),
  ].filter(({ observedGeneration = ofStatus }) => !isBehind(object, observedGeneration));
  // The parts of a paused object are expected to be down.
  const isPaused = current.some(({ meaning, isMinor }) => meaning === 'paused' && !isMinor);
  return isReady || isPaused ? current.filter(({ isMinor }) => !isMinor) : current;
}

/** The oldest generation that the status, its summary or any of its parents says that it describes. */
function oldestGeneration(object: StoredObject, parts: readonly StatusPart[]): number | undefined {
  const generations = parts.filter(namesOwnGeneration).map((part) => {
    const conditions = conditionsIn(part);
    const summary = summaryOf(conditions);
    return summary ? summary.observedGeneration : newestGeneration(conditions);
  });
  return [generationIn(valueAt(object, 'status', 'observedGeneration')), ...generations]
    .filter((generation) => generation !== undefined)
    .sort((a, b) => a - b)[0];
}

/** Other nested conditions may be copies from another object, with the generation of that object. */
function namesOwnGeneration(part: StatusPart): boolean {
  return part.depth === 0 || isParent(part);
}

function isBehind({ metadata }: StoredObject, observedGeneration: number | undefined): boolean {
  return observedGeneration !== undefined && observedGeneration < (metadata.generation ?? 0);
}

function healthFrom({ meaning, detail }: Finding): Health {
  switch (meaning) {
    case 'final':
      return failed(detail);
    case 'failed':
      return { state: 'progressing', detail, badSigns: [{ key: 'failure', detail }] };
    // An error is no bad sign: it can last for minutes, while something that the object refers to comes up.
    case 'troubled':
    case 'working':
      return progressing(detail);
    case 'paused':
      return unverified(detail);
    case 'ready':
      return ready(detail);
  }
}

function withoutFindings(object: StoredObject, { wasWritten, api }: HealthContext): Health {
  const conditions = valueAt(object, 'status', 'conditions');
  if (Array.isArray(conditions) && conditions.length === 0) return progressing('waiting for its first condition');
  return {
    state: wasWritten && api.hasStatus ? 'silent' : 'unverified',
    detail: 'its status does not say whether it is ready',
  };
}
