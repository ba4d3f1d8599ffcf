import { formatProblem, problemAt } from '../errors.ts';
import type { Diagnosis, ObjectResult, PodCause } from '../events.ts';
import type { Describe } from '../resource/identity.ts';
import { groupBy } from '../util/group-by.ts';
import { summarizeNames } from '../util/text.ts';

/** A group of objects that failed for the same reason. */
interface Failure {
  /** `file:line: Kind/name failed: the cause` */
  readonly headline: string;
  /** The headline without the file and line. */
  readonly summary: string;
  /** Events, log lines and advice. They are not indented as a whole. */
  readonly details: readonly string[];
  readonly results: readonly [ObjectResult, ...ObjectResult[]];
}

const MAX_NAMES = 10;
const WORDS: Partial<Record<ObjectResult['verdict'], string>> = {
  'timed-out': 'timed out',
  unfinished: 'was failing too',
};

export function isFailure(state: string): boolean {
  return state === 'failed' || state === 'timed-out';
}

/** Groups the failed objects by cause. The causes that decided the outcome come first. */
export function failuresAmong(objects: readonly ObjectResult[], describe: Describe): Failure[] {
  const failed = [...objects.filter(({ verdict }) => isFailure(verdict)), ...objects.filter(wasFailingToo)];
  return [...groupBy(failed, causeKey).values()].map((results) => {
    const [{ source, id, verdict, detail, diagnosis, hook }, ...others] = results;
    const similar = others.map((other) => describe(other.id) + (other.source && ` (${other.source})`));
    const summary = `${hook ? `the ${hook} hook ` : ''}${describe(id)} ${WORDS[verdict] ?? verdict}: ${detail}`;
    return {
      headline: formatProblem(problemAt(source, summary)),
      summary,
      details: [
        ...(similar.length > 0 ? [`The same goes for ${summarizeNames(similar, MAX_NAMES)}.`] : []),
        ...(diagnosis ? explain(diagnosis, detail) : []),
      ],
      results,
    };
  });
}

export function wasFailingToo({ verdict, diagnosis }: ObjectResult): boolean {
  return verdict === 'unfinished' && diagnosis !== undefined;
}

/** Two programs can exit with the same code for different reasons, so the key includes their logs. */
function causeKey({ detail, diagnosis }: ObjectResult): string {
  return JSON.stringify([detail, diagnosis?.causes.map((cause) => [cause.detail, cause.logs?.lines])]);
}

function explain({ events, causes, omissions, advice }: Diagnosis, headline: string): string[] {
  return [
    ...events.map((event) => `Event ${event}`),
    ...causes.flatMap((cause) => explainCause(cause, headline)),
    ...omissions,
    ...advice.map((text) => `To try: ${text}`),
  ];
}

function explainCause({ detail, count, pod, events, logs }: PodCause, headline: string): string[] {
  const pods = count === 1 ? `Pod/${pod}` : `${count} pods, such as Pod/${pod}`;
  const log = logs && `${logs.isPrevious ? 'the previous run of ' : ''}container ${logs.container}`;
  return [
    ...(headline.includes(detail) ? [`In ${pods}`] : [`In ${pods}: ${detail}`]),
    ...events.map((event) => `  Event ${event}`),
    ...(logs ? [logs.lines.length > 0 ? `  Last lines from ${log}:` : `  There are no lines from ${log}.`] : []),
    ...(logs?.lines.map((line) => `    | ${line}`) ?? []),
  ];
}
