import { type Fields, isFields } from '../../resource/object.ts';
import { toJson } from '../../util/json.ts';
import { isAside, type StatusPart } from './parts.ts';
import { type Finding, textIn } from './status.ts';
import { meaningOfPhase, wordsOf } from './words.ts';

/** The last word of a field that holds a phase, as in `phase` or `clusterState`. */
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
/** Kinds that run to an end, so that `Running` is not yet a success. A schedule for them never ends. */
const TASK_KIND = /^(?!.*(Cron|Schedule)).*(Job|Run|Workflow|Build|Backup|Restore|Migration|Experiment)$/;

/** What a status says in phases, flags and error fields. Its parts are heard only if it doesn't call itself ready. */
export function fieldFindings(kind: string, parts: readonly StatusPart[]): Finding[] {
  const isTask = TASK_KIND.test(kind);
  const findings = parts.flatMap((part) =>
    Object.entries(part.fields).flatMap(([key, value]) => {
      const finding =
        phaseFinding(part, key, isTask) ?? flagFinding(part, key, value) ?? errorFinding(part, key, value);
      return finding ? [{ finding, isOwn: part.depth === 0 || isAboutWhole(part, key) }] : [];
    }),
  );
  const isReady = findings.some(({ finding }) => finding.meaning === 'ready');
  return findings.filter(({ isOwn }) => isOwn || !isReady).map(({ finding }) => finding);
}

/** Whether the field speaks for the object, as `status.phase` and `status.health.status` do, and not for a part. */
function isAboutWhole({ depth, key: parent, isInList }: StatusPart, key: string): boolean {
  return PHASE_FIELDS.has(key) && (depth === 0 || (depth === 1 && !isInList && PHASE_FIELDS.has(parent)));
}

function phaseFinding(part: StatusPart, key: string, isTask: boolean): Finding | undefined {
  const phase = textIn(part.fields[key]);
  if (phase === undefined || !PHASE_FIELDS.has(wordsOf(key).at(-1) ?? '') || isAside(key)) return undefined;
  const words = wordsOf(phase);
  const meaning = meaningOfPhase(words);
  const detail = `${part.path}.${key} is ${phase}`;
  if (meaning === undefined || meaning === 'good') return undefined;
  if (isAboutWhole(part, key)) {
    if (meaning === 'ready' && !(isTask && words.includes('running'))) return { meaning, detail };
    // A phase such as `SyncFailed` is about one attempt, and the next may succeed.
    const lasting = meaning === 'failed' && words.length > 1 ? 'troubled' : meaning;
    return { meaning: lasting === 'ready' ? 'working' : lasting, detail: withMessage(detail, part.fields) };
  }
  if (meaning === 'ready' || words.includes('unknown') || (meaning === 'paused' && part.isInList)) return undefined;
  return {
    meaning: meaning === 'failed' ? 'troubled' : meaning,
    isMinor: true,
    detail: withMessage(detail, part.fields),
  };
}

function flagFinding({ path, depth }: StatusPart, key: string, value: unknown): Finding | undefined {
  if (!READY_FLAGS.has(key)) return undefined;
  const flag = typeof value === 'boolean' ? String(value) : textIn(value)?.toLowerCase();
  const detail = `${path}.${key} is ${flag}`;
  if (flag === 'false') return { meaning: 'working', isMinor: depth > 0, detail };
  return flag === 'true' && depth === 0 && key.startsWith('ready') ? { meaning: 'ready', detail } : undefined;
}

function errorFinding({ path }: StatusPart, key: string, value: unknown): Finding | undefined {
  if (!ERROR_FIELDS.test(key)) return undefined;
  const isFilled = (Array.isArray(value) || isFields(value)) && Object.values(value).some(Boolean);
  const error = isFilled ? toJson(value) : textIn(value);
  return error === undefined ? undefined : { meaning: 'troubled', isMinor: true, detail: `${path}.${key}: ${error}` };
}

function withMessage(detail: string, { message, reason, description }: Fields): string {
  const explanation = textIn(message) ?? textIn(reason) ?? textIn(description);
  return explanation === undefined ? detail : `${detail}: ${explanation}`;
}
