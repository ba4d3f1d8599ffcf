import { isFields, valueAt } from '../../resource/object.ts';
import { holdsConditions, isAside, type StatusPart } from './parts.ts';
import { type Condition, explanationOf, type Finding, generationIn, textIn } from './status.ts';
import { isChange, isPositive, meaningOf, type WordMeaning, wordsOf } from './words.ts';

/** Types that sum up the whole object. The first that it has is its summary. */
const SUMMARIES = ['ready', 'available', 'succeeded', 'complete', 'completed'];
/** Types that must not be False even beside a True summary, which often stays True for the old spec. */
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
/** Types by which an operator says that it won't try again. */
const FINAL = new Set(['stalled', 'failed', 'terminal']);
/** Reasons for a False condition about a feature that nobody asked for. */
const UNUSED = /\b(disabled|skipped|unused|not (\w+ )?(enabled|configured|required|needed|requested|applicable))\b/;
const DONE = /\b(available|complete|completed|succeeded|success|successful|finished|done|ready)$/;

/** A part's conditions, with text where text belongs. Of several with one type, only the newest is kept. */
export function conditionsIn({ fields }: StatusPart): Condition[] {
  const entries = Object.entries(fields)
    .filter(([key]) => holdsConditions(key) && !isAside(key))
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

/** What a part's conditions say. The summary comes first, since its message is written for the whole object. */
export function conditionFindings(part: StatusPart): Finding[] {
  const conditions = conditionsIn(part);
  const summary = summaryOf(conditions);
  const ordered = summary ? [summary, ...conditions.filter((condition) => condition !== summary)] : conditions;
  return ordered.flatMap((condition): Finding[] => {
    const reading = read(condition, condition === summary);
    if (reading === undefined) return [];
    const detail = reading.meaning === 'ready' ? `${condition.type} is True` : explanationOf(condition);
    if (part.depth === 0) return [{ ...reading, detail, observedGeneration: condition.observedGeneration }];
    // One ready part says little about the rest, unless it is a wrapper such as `conditionedStatus`.
    const isWrapper = part.depth === 1 && !part.isInList && part.key.endsWith('Status');
    if (reading.meaning === 'paused' || (reading.meaning === 'ready' && !isWrapper)) return [];
    // An operator may replace a part that has failed.
    const meaning = reading.meaning === 'final' || reading.meaning === 'failed' ? 'troubled' : reading.meaning;
    const isMinor = reading.isMinor || !REQUIRED.has(wordsOfType(condition).join(' '));
    return [{ meaning, isMinor, detail: `${part.path}: ${detail}` }];
  });
}

type Reading = Pick<Finding, 'meaning' | 'isMinor'>;

function read(condition: Condition, isSummary: boolean): Reading | undefined {
  const type = wordsOfType(condition);
  const reason = wordsOf(condition.reason ?? '');
  if (type.join(' ') === 'progressing') return readProgressing(condition.status, reason);
  if (condition.status !== 'True') return readUnmet(type, reason, isSummary);
  if (!isSummary) return readTrue(type);
  // `Complete` may mean only that the work has ended, and leave it to the reason to say how.
  return { meaning: type[0] !== 'ready' && meaningOf(reason) === 'failed' ? 'troubled' : 'ready' };
}

/** The words of its type, less any prefix that names the operator, as in `example.com/ready` or `Example.Ready`. */
function wordsOfType({ type }: Condition): string[] {
  return wordsOf(type.slice(Math.max(type.lastIndexOf('/'), type.lastIndexOf('.')) + 1));
}

/** As on a Deployment, `Progressing` may stay True after a rollout, and be False for one that has been given up. */
function readProgressing(status: string, reason: readonly string[]): Reading | undefined {
  const meaning = meaningOf(reason);
  if (meaning === 'paused') return { meaning };
  if (status === 'True') return isPositive(meaning) && DONE.test(reason.join(' ')) ? undefined : { meaning: 'working' };
  if (reason.join(' ') === 'progress deadline exceeded') return { meaning: 'final' };
  if (reason.includes('aborted')) return { meaning: 'failed' };
  return meaning === 'failed' || meaning === 'troubled' ? { meaning: 'troubled' } : undefined;
}

function readTrue(type: readonly string[]): Reading | undefined {
  const name = type.join(' ');
  if (FINAL.has(name)) return { meaning: 'final' };
  if (name === 'aborted') return { meaning: 'failed' };
  if (name === 'healthy' || name === 'programmed') return { meaning: 'ready' };
  const meaning = polarityOf(type);
  if (meaning === 'failed' || meaning === 'troubled') return { meaning: 'troubled' };
  if (meaning === 'paused') return { meaning, isMinor: type.length > 1 };
  return meaning === 'working' ? { meaning, isMinor: !type.some(isChange) } : undefined;
}

/** Reads a condition that is False or Unknown. That is good news if its type names something abnormal. */
function readUnmet(type: readonly string[], reason: readonly string[], isSummary: boolean): Reading | undefined {
  const isRequired = isSummary || REQUIRED.has(type.join(' '));
  const polarity = isRequired ? 'good' : polarityOf(type);
  if (polarity !== undefined && !isPositive(polarity)) return undefined;
  if (!isRequired && UNUSED.test(reason.join(' '))) return undefined;
  const cause = meaningOf(reason);
  const isMinor = !isRequired;
  if (cause === 'paused') return { meaning: 'paused', isMinor };
  if (cause === 'failed' || cause === 'troubled') return { meaning: 'troubled', isMinor };
  // An object that is idle is not `Active`, and nothing is wrong with it.
  const isAwaited = polarity === undefined ? cause === 'working' : type.at(-1) !== 'active';
  return isAwaited ? { meaning: 'working', isMinor } : undefined;
}

/** What a condition of this type means when it is True. */
function polarityOf(type: readonly string[]): WordMeaning | undefined {
  const meaning = meaningOf(type);
  if (meaning !== 'working' || type.some((word) => ['not', 'no', 'out', 'partially'].includes(word))) return meaning;
  // In `ScalingActive` or `ProvisioningSucceeded`, the work is only the subject.
  return meaningOf(type.slice(-1));
}

/** Conditions come as a list, or now and then as a map by type. */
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
