import type { Action, ListedRelease, ReleaseHistory, Revision } from '../events.ts';
import { toYaml } from '../input/yaml/parse.ts';
import { describerIn } from '../resource/identity.ts';
import type { KubeObject } from '../resource/object.ts';
import { formatCounts, PAST_TENSE, revisionPhrase, shortSha, shortTime } from './lines.ts';
import { type Table, tableRows } from './table.ts';
import type { Row, Style } from './terminal/colors.ts';

export const NO_REVISIONS =
  'The release has no revisions. Its next deploy stores one, unless it has --history-limit 0.';
export const NO_RELEASES = 'There are no releases.';

const MAX_NAMES = 2;
const RESULT_STYLES: Readonly<Record<Revision['result'], Style | undefined>> = {
  succeeded: undefined,
  failed: 'red',
  'timed-out': 'red',
  interrupted: 'yellow',
  unknown: 'yellow',
  running: 'cyan',
};

/** Formats a history as a table, or one revision as YAML. */
export function historyRows(history: ReleaseHistory): Row[] {
  if (history.objects === undefined) return tableRows(historyTable(history), NO_REVISIONS);
  const notes = revisionNotes(history).map((note): Row => [`# ${note}`, 'dim']);
  return [
    ...notes,
    ...history.objects.flatMap((object) => ['---', ...yamlLinesOf(object)]).map((line): Row => [line, undefined]),
  ];
}

export function releaseRows(releases: readonly ListedRelease[]): Row[] {
  return tableRows(releasesTable(releases), NO_RELEASES);
}

/** A line that starts with `::` would be a command to a CI system, so such a line is broken up. */
export function yamlLinesOf(object: KubeObject): string[] {
  return toYaml(object)
    .trimEnd()
    .split('\n')
    .map((line) => line.replace(/^(\s*):(?=:)/, '$1: '));
}

export function historyTable({ revisions }: ReleaseHistory): Table {
  return {
    header: ['REV', 'TIME (UTC)', 'BY', 'SHA', 'RESULT', 'CHANGES'],
    rows: revisions.map((revision) => ({
      cells: [
        String(revision.number),
        shortTime(revision.at),
        revision.by,
        shortSha(revision.sha),
        resultOf(revision),
        changesOf(revision),
      ],
      style: revision.isRolledBack ? 'dim' : RESULT_STYLES[revision.result],
    })),
  };
}

export function releasesTable(releases: readonly ListedRelease[]): Table {
  return {
    header: ['NAMESPACE', 'RELEASE', 'REV', 'LAST DEPLOY (UTC)', 'BY', 'SHA', 'RESULT', 'LOCK'],
    rows: releases.map(({ namespace, release, revision, lastDeploy: last, lock }) => ({
      cells: [
        namespace,
        release,
        String(revision ?? ''),
        ...(last ? [shortTime(last.at), last.by, shortSha(last.sha), last.status.replace('-', ' ')] : ['', '', '', '']),
        lock ? `${lock.holder}${lock.isStale ? ' (stale)' : ''}` : '',
      ],
      style: last && RESULT_STYLES[last.status],
    })),
  };
}

/** Returns the comment lines that go before a revision's objects. */
export function revisionNotes({ namespace, release, revisions, untouched = [] }: ReleaseHistory): string[] {
  const describe = describerIn(namespace);
  return [
    ...revisions.map(
      (revision) => `Release ${namespace}/${release}, ${revisionPhrase(revision)}: ${resultOf(revision)}`,
    ),
    ...untouched.map((id) => `It has no template for ${describe(id)}.`),
  ];
}

function resultOf({ result, isUndone, isRolledBack }: Revision): string {
  const notes = [isUndone && 'undone', isRolledBack && 'rolled back'].filter(Boolean);
  return [result.replace('-', ' '), ...notes].join(', ');
}

function changesOf({ command, restores, isPartial, changes, changed }: Revision): string {
  const counts = Object.entries(changes).map(
    ([action, count]) => [count, action === 'prune' ? 'pruned' : PAST_TENSE[action as Action]] as const,
  );
  const total = counts.reduce((sum, [count]) => sum + count, 0);
  const names = [...changed.slice(0, MAX_NAMES), ...(total > MAX_NAMES ? ['…'] : [])].join(', ');
  const what = total === 0 ? 'no change' : `${formatCounts(counts)} (${names})`;
  const how = [isPartial && 'partial', command !== 'deploy' && command, restores && `to ${restores}`]
    .filter(Boolean)
    .join(' ');
  return how ? `${how}: ${what}` : what;
}
