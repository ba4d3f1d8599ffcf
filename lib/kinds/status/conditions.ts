import { isFields, valueAt } from '../../resource/object.ts';
import { holdsConditions, isIrrelevantField, type StatusPart } from './parts.ts';
import { type Condition, explanationOf, type StatusIndicator, generationIn, textIn } from './status.ts';
import { isChange, isPositive, meaningOf, type WordMeaning, wordsOf } from './words.ts';

/** Condition types that describe the whole object. The first of these that an object has is its summary condition. */
const SUMMARIES = ['ready', 'available', 'succeeded', 'complete', 'completed'];
/** Types that must not be False even if the summary is True, because a summary often stays True for the old spec. */
const REQUIRED = new Set([
  'ready',
  'available',
  'healthy',
  'synced',
  'resource synced',
  'reconciled',
  'reconcile success',
  'uptodate',
  'accepted',
  'programmed',
  'resolved refs',
  'valid',
  'installed',
  'deployed',
  'applied',
  'rolled out',
]);
/** Types with which an operator reports that it won't retry. */
const FINAL = new Set(['stalled', 'failed', 'terminal']);
/** Reasons that mean that a condition is False only because its feature is not in use. */
const UNUSED = /\b(disabled|skipped|unused|not (\w+ )?(enabled|configured|required|needed|requested|applicable))\b/;
const DONE = /\b(available|complete|completed|succeeded|success|successful|finished|done|ready)$/;

/** Returns a part's conditions, normalized. If several have the same type, only the newest is kept. */
export function conditionsIn({ fields }: StatusPart): Condition[] {
  const entries = Object.entries(fields)
    .filter(([key]) => holdsConditions(key) && !isIrrelevantField(key))
    .flatMap(([, value]) => entriesOf(value));
  const newest = new Map<string, { condition: Condition; time: string }>();
  for (const entry of entries) {
    const condition = conditionFrom(entry);
    const time = textIn(valueAt(entry, 'lastTransitionTime')) ?? '';
    if (condition && time >= (newest.get(condition.type)?.time ?? '')) newest.set(condition.type, { condition, time });
  }
  return [...newest.values()].map(({ condition }) => condition);
}

export function summaryOf(conditions: readonly Condition[]): Condition | undefined {
  const withType = (name: string): Condition | undefined => conditions.find(({ type }) => type.toLowerCase() === name);
  return SUMMARIES.map(withType).find(Boolean);
}

/** Interprets a part's conditions. The summary comes first, because its message describes the whole object. */
export function conditionIndicators(part: StatusPart): StatusIndicator[] {
  const conditions = conditionsIn(part);
  const summary = summaryOf(conditions);
  const ordered = summary ? [summary, ...conditions.filter((condition) => condition !== summary)] : conditions;
  return ordered.flatMap((condition): StatusIndicator[] => {
    const interpretation = interpret(condition, condition === summary);
    if (interpretation === undefined) return [];
    const detail = interpretation.meaning === 'ready' ? `${condition.type} is True` : explanationOf(condition);
    if (part.depth === 0) return [{ ...interpretation, detail, observedGeneration: condition.observedGeneration }];
    // One ready part does not make the object ready, unless it only wraps the conditions, like `conditionedStatus`.
    const isWrapper = part.depth === 1 && !part.isInList && part.key.endsWith('Status');
    if (interpretation.meaning === 'paused' || (interpretation.meaning === 'ready' && !isWrapper)) return [];
    // A failed part does not fail the object, because the operator may replace that part.
    const meaning =
      interpretation.meaning === 'final' || interpretation.meaning === 'failed' ? 'error' : interpretation.meaning;
    const isMinor = interpretation.isMinor || !REQUIRED.has(wordsOfType(condition).join(' '));
    return [{ meaning, isMinor, detail: `${part.path}: ${detail}` }];
  });
}

type Interpretation = Pick<StatusIndicator, 'meaning' | 'isMinor'>;

function interpret(condition: Condition, isSummary: boolean): Interpretation | undefined {
  const type = wordsOfType(condition);
  const reason = wordsOf(condition.reason ?? '');
  if (type.join(' ') === 'progressing') return interpretProgressing(condition.status, reason);
  if (condition.status !== 'True') return interpretNotTrue(type, reason, isSummary);
  if (!isSummary) return interpretTrue(type);
  // `Complete` may mean only that the work has ended, with the reason saying whether it failed.
  return { meaning: type[0] !== 'ready' && meaningOf(reason) === 'failed' ? 'error' : 'ready' };
}

/**
 * Returns the words of a condition's type, without an operator's prefix as in `example.com/ready` or `Example.Ready`.
 */
function wordsOfType({ type }: Condition): string[] {
  return wordsOf(type.slice(Math.max(type.lastIndexOf('/'), type.lastIndexOf('.')) + 1));
}

/** Interprets `Progressing` as on a Deployment: it may stay True after a rollout, and is False for an abandoned one. */
function interpretProgressing(status: string, reason: readonly string[]): Interpretation | undefined {
  const meaning = meaningOf(reason);
  if (meaning === 'paused') return { meaning };
  if (status === 'True')
    return isPositive(meaning) && DONE.test(reason.join(' ')) ? undefined : { meaning: 'in-progress' };
  if (reason.join(' ') === 'progress deadline exceeded') return { meaning: 'final' };
  if (reason.includes('aborted')) return { meaning: 'failed' };
  return meaning === 'failed' || meaning === 'error' ? { meaning: 'error' } : undefined;
}

function interpretTrue(type: readonly string[]): Interpretation | undefined {
  const name = type.join(' ');
  if (FINAL.has(name)) return { meaning: 'final' };
  if (name === 'aborted') return { meaning: 'failed' };
  if (name === 'healthy' || name === 'programmed') return { meaning: 'ready' };
  const meaning = meaningWhenTrue(type);
  if (meaning === 'failed' || meaning === 'error') return { meaning: 'error' };
  if (meaning === 'paused') return { meaning, isMinor: type.length > 1 };
  return meaning === 'in-progress' ? { meaning, isMinor: !type.some(isChange) } : undefined;
}

/** Interprets a condition that is False or Unknown. Returns undefined if its type names something abnormal. */
function interpretNotTrue(
  type: readonly string[],
  reason: readonly string[],
  isSummary: boolean,
): Interpretation | undefined {
  const isRequired = isSummary || REQUIRED.has(type.join(' '));
  const whenTrue = isRequired ? 'good' : meaningWhenTrue(type);
  if (whenTrue !== undefined && !isPositive(whenTrue)) return undefined;
  if (!isRequired && UNUSED.test(reason.join(' '))) return undefined;
  const cause = meaningOf(reason);
  const isMinor = !isRequired;
  if (cause === 'paused') return { meaning: 'paused', isMinor };
  if (cause === 'failed' || cause === 'error') return { meaning: 'error', isMinor };
  // An idle object is not `Active`, but it is healthy.
  const isInProgress = whenTrue === undefined ? cause === 'in-progress' : type.at(-1) !== 'active';
  return isInProgress ? { meaning: 'in-progress', isMinor } : undefined;
}

/** Returns what a condition of this type means when it is True. */
function meaningWhenTrue(type: readonly string[]): WordMeaning | undefined {
  const meaning = meaningOf(type);
  if (meaning !== 'in-progress' || type.some((word) => ['not', 'no', 'out', 'partially'].includes(word)))
    return meaning;
  // In `ScalingActive` or `ProvisioningSucceeded`, the last word gives the state, not the activity before it.
  return meaningOf(type.slice(-1));
}

/** Returns conditions as a list. Some operators publish them as a map by type. */
function entriesOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  const named = isFields(value) ? Object.entries(value) : [];
  return named.map(([type, entry]) => (isFields(entry) ? { type, ...entry } : undefined));
}

function conditionFrom(entry: unknown): Condition | undefined {
  if (!isFields(entry)) return undefined;
  const type = textIn(entry.type);
  const status = typeof entry.status === 'boolean' ? String(entry.status) : textIn(entry.status);
  if (type === undefined) return undefined;
  return {
    type,
    status: ['True', 'False'].find((known) => known.toLowerCase() === status?.toLowerCase()) ?? 'Unknown',
    reason: textIn(entry.reason),
    message: textIn(entry.message),
    observedGeneration: generationIn(entry.observedGeneration),
  };
}
