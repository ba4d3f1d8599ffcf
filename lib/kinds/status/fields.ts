import { type Fields, isFields } from '../../resource/object.ts';
import { toJson } from '../../util/json.ts';
import { isIrrelevantField, type StatusPart } from './parts.ts';
import { type StatusIndicator, textIn } from './status.ts';
import { meaningOfPhase, wordsOf } from './words.ts';

/** A field holds a phase if its name ends in one of these words, like `phase` or `clusterState`. */
const PHASE_FIELDS = new Set(['phase', 'state', 'status', 'health', 'result', 'compliant']);
const READY_FLAGS = new Set([
  'ready',
  'readyToUse',
  'healthy',
  'available',
  'success',
  'succeeded',
  'synced',
  'valid',
  'applied',
]);
const ERROR_FIELDS = /^(error|errors|errorMessage|errorReason|failureMessage|failureReason|validationErrors)$/;
/**
 * Kinds that run to completion, so that `Running` is not yet a success. Their schedules, which never end, are excluded.
 */
const TASK_KIND = /^(?!.*(Cron|Schedule)).*(Job|Run|Workflow|Build|Backup|Restore|Migration|Experiment)$/;

/** Interprets phases, flags and error fields. Nested fields are ignored if the object reports itself as ready. */
export function fieldIndicators(kind: string, parts: readonly StatusPart[]): StatusIndicator[] {
  const isTask = TASK_KIND.test(kind);
  const indicators = parts.flatMap((part) =>
    Object.entries(part.fields).flatMap(([key, value]) => {
      const indicator =
        phaseIndicator(part, key, isTask) ?? flagIndicator(part, key, value) ?? errorIndicator(part, key, value);
      return indicator ? [{ indicator, isOwn: part.depth === 0 || isAboutWhole(part, key) }] : [];
    }),
  );
  const isReady = indicators.some(({ indicator }) => indicator.meaning === 'ready');
  return indicators.filter(({ isOwn }) => isOwn || !isReady).map(({ indicator }) => indicator);
}

/** Checks whether the field describes the whole object, like `status.phase` and `status.health.status`, not a part. */
function isAboutWhole({ depth, key: parent, isInList }: StatusPart, key: string): boolean {
  return PHASE_FIELDS.has(key) && (depth === 0 || (depth === 1 && !isInList && PHASE_FIELDS.has(parent)));
}

function phaseIndicator(part: StatusPart, key: string, isTask: boolean): StatusIndicator | undefined {
  const phase = textIn(part.fields[key]);
  if (phase === undefined || !PHASE_FIELDS.has(wordsOf(key).at(-1) ?? '') || isIrrelevantField(key)) return undefined;
  const words = wordsOf(phase);
  const meaning = meaningOfPhase(words);
  const detail = `${part.path}.${key} is ${phase}`;
  if (meaning === undefined || meaning === 'good') return undefined;
  if (isAboutWhole(part, key)) {
    if (meaning === 'ready' && !(isTask && words.includes('running'))) return { meaning, detail };
    const explained = withMessage(detail, part.fields);
    if (meaning === 'ready') return { meaning: 'in-progress', detail: explained };
    // A phase such as `SyncFailed` describes one attempt, and the next may succeed.
    if (meaning === 'failed' && words.length > 1) return { meaning: 'error', detail: explained };
    return { meaning, detail: explained };
  }
  if (meaning === 'ready' || words.includes('unknown') || (meaning === 'paused' && part.isInList)) return undefined;
  return {
    meaning: meaning === 'failed' ? 'error' : meaning,
    isMinor: true,
    detail: withMessage(detail, part.fields),
  };
}

function flagIndicator({ path, depth }: StatusPart, key: string, value: unknown): StatusIndicator | undefined {
  if (!READY_FLAGS.has(key)) return undefined;
  const flag = typeof value === 'boolean' ? String(value) : textIn(value)?.toLowerCase();
  const detail = `${path}.${key} is ${flag}`;
  if (flag === 'false') return { meaning: 'in-progress', isMinor: depth > 0, detail };
  return flag === 'true' && depth === 0 && key.startsWith('ready') ? { meaning: 'ready', detail } : undefined;
}

function errorIndicator({ path }: StatusPart, key: string, value: unknown): StatusIndicator | undefined {
  if (!ERROR_FIELDS.test(key)) return undefined;
  const isFilled = (Array.isArray(value) || isFields(value)) && Object.values(value).some(Boolean);
  const error = isFilled ? toJson(value) : textIn(value);
  return error === undefined ? undefined : { meaning: 'error', isMinor: true, detail: `${path}.${key}: ${error}` };
}

function withMessage(detail: string, { message, reason, description }: Fields): string {
  const explanation = textIn(message) ?? textIn(reason) ?? textIn(description);
  return explanation === undefined ? detail : `${detail}: ${explanation}`;
}
