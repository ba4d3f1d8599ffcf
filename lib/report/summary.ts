import type { ObjectResult, Outcome } from '../events.ts';
import type { Describe } from '../resource/identity.ts';
import { groupBy } from '../util/group-by.ts';
import { summarizeNames } from '../util/text.ts';
import { failuresAmong, isFailure, wasFailingToo } from './failures.ts';
import { formatCounts, hookCount, type Line, PAST_TENSE } from './lines.ts';

export const HEADLINES = { succeeded: 'Succeeded', failed: 'Failed', 'timed-out': 'Timed out' } as const;
const MAX_NAMES = 10;
const MAX_EXPLAINED = 5;

/** Returns the closing lines of a run. Someone who reads only these should know how it went, and what to fix. */
export function summaryOf(outcome: Outcome, seconds: number, describe: Describe): Line[] {
  const headline = headlineOf(outcome, seconds);
  const isSuccess = outcome.status === 'succeeded';
  return [
    ...unfinishedNotes(outcome, describe).map((text): Line => ({ level: 'warn', text })),
    ...failureLines(outcome.objects, describe),
    ...otherFailures(outcome, describe).map((text): Line => ({ level: 'error', text })),
    ...rollbackNotes(outcome, describe).map((text): Line => ({ level: 'warn', text })),
    ...(outcome.revision ? [{ level: 'info', text: `Stored as revision ${outcome.revision}` } as const] : []),
    isSuccess ? { level: 'info', tone: 'good', text: headline } : { level: 'error', text: headline },
  ];
}

export function headlineOf(outcome: Outcome, seconds: number): string {
  const counts = countsOf(outcome);
  return `${HEADLINES[outcome.status]} in ${seconds.toFixed(1)}s${counts && `: ${counts}`}`;
}

export function rollbackNotes({ rollback }: Outcome, describe: Describe): string[] {
  if (rollback === undefined) return [];
  const count = (fate: string): readonly [number, string] => [
    rollback.filter((each) => each.fate === fate).length,
    fate,
  ];
  const open = rollback.filter(({ fate }) => fate === 'left' || fate === 'failed');
  const counts = formatCounts(['restored', 'removed', 'left', 'failed'].map(count)) || 'this run had changed nothing';
  return [
    `${open.some(({ fate }) => fate === 'failed') ? 'The rollback is incomplete' : 'Rolled back'}: ${counts}`,
    ...[...groupBy(open, ({ detail }) => detail)].map(
      ([detail, similar]) => `Not undone (${detail}): ${namesOf(similar, describe)}`,
    ),
  ];
}

function namesOf(results: readonly Pick<ObjectResult, 'id'>[], describe: Describe): string {
  return summarizeNames(
    results.map(({ id }) => describe(id)),
    MAX_NAMES,
  );
}

export function countsOf({ objects, removals }: Outcome): string {
  const done = (action: string): number =>
    objects.filter((o) => o.action === action && !o.hook && (o.written || action === 'none')).length;
  const withFate = (fate: string): number => removals.filter((removal) => removal.fate === fate).length;
  return formatCounts([
    ...Object.entries(PAST_TENSE).map(([action, word]) => [done(action), word] as const),
    ...['pruned', 'let-go', 'retained', 'waiting'].map((fate) => [withFate(fate), fate.replace('-', ' ')] as const),
    hookCount(objects.filter(({ hook, written }) => hook && written).length, 'run'),
  ]);
}

export function unfinishedNotes({ objects, removals }: Outcome, describe: Describe): string[] {
  const names = (results: readonly Pick<ObjectResult, 'id'>[]): string => namesOf(results, describe);
  const byDetail = (label: string, results: readonly ObjectResult[]): string[] =>
    [...groupBy(results, ({ detail }) => detail)].map(([detail, similar]) => `${label} (${detail}): ${names(similar)}`);
  const unfinished = objects.filter((result) => result.verdict === 'unfinished' && !wasFailingToo(result));
  const isUnwritten = ({ written, action }: ObjectResult): boolean => !written && action !== 'none';
  const unwritten = unfinished.filter((result) => isUnwritten(result) && !result.hook);
  const hooks = unfinished.filter((result) => isUnwritten(result) && result.hook);
  const watched = unfinished.filter((result) => !isUnwritten(result) && result.detail !== 'not started');
  const unpruned = removals.filter(({ fate }) => fate === 'unfinished');
  return [
    ...byDetail(
      'Unverified',
      objects.filter(({ verdict }) => verdict === 'unverified'),
    ),
    ...byDetail('Unfinished', watched),
    ...(unwritten.length > 0 ? [`Not deployed: ${names(unwritten)}`] : []),
    ...(hooks.length > 0 ? [`Hooks not run: ${names(hooks)}`] : []),
    ...(unpruned.length > 0 ? [`Not pruned: ${names(unpruned)}`] : []),
  ];
}

/** Explains the failures. The one that decided the outcome comes last, so that the end of a log shows it. */
function failureLines(objects: readonly ObjectResult[], describe: Describe): Line[] {
  const failures = failuresAmong(objects, describe);
  const explained = failures.slice(0, MAX_EXPLAINED).filter(({ details }) => details.length > 0);
  const error = (text: string): Line => ({ level: 'error', text });
  const listed = explained.length === 1 ? failures.filter((failure) => failure !== explained[0]) : failures;
  return [
    ...explained
      .toReversed()
      .flatMap(({ headline, details }) => [
        error(headline),
        ...details.map((text): Line => ({ level: 'error', tone: 'plain', text: `  ${text}` })),
      ]),
    ...(explained.length > 1 ? [error('In short:')] : []),
    ...listed.flatMap(({ headline, results }) =>
      error(headline + (results.length > 1 ? ` (and ${results.length - 1} alike)` : '')),
    ),
  ];
}

export function otherFailures({ objects, removals, problems }: Outcome, describe: Describe): string[] {
  const hasTimeout = objects.some(({ verdict }) => verdict === 'timed-out');
  return [
    ...removals
      .filter(({ fate }) => isFailure(fate))
      .map(({ id, detail }) => `${describe(id)} was not pruned: ${detail}`),
    ...problems,
    ...(hasTimeout
      ? ['To wait longer, raise --global-timeout and the annotation davit.dev/timeout. The shorter of the two applies.']
      : []),
  ];
}
