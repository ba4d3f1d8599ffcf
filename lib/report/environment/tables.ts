import type { EnvironmentResult, TargetResult } from '../../environment-result.ts';
import { describerIn } from '../../resource/identity.ts';
import type { Target } from '../../resource/target.ts';
import { groupBy } from '../../util/group-by.ts';
import { failuresAmong } from '../failures.ts';
import { releasesTable } from '../history.ts';
import { formatCounts, shortSha } from '../lines.ts';
import { plannedCountsOf } from '../preview.ts';
import { needsAttention } from '../status.ts';
import { countsOf, HEADLINES, otherFailures } from '../summary.ts';
import type { Table } from '../table.ts';
import type { Style } from '../terminal/colors.ts';

const MAX_DETAIL_LENGTH = 100;
const STYLES: Readonly<Record<TargetResult['status'], Style | undefined>> = {
  succeeded: undefined,
  failed: 'red',
  'timed-out': 'red',
  skipped: 'dim',
};

/** Returns the table that a command with `--env` ends in. It has a row for each target. */
export function targetsTable(command: string, { targets }: EnvironmentResult): Table {
  if (command === 'status') return statusTable(targets);
  if (command === 'list') return listTable(targets);
  return {
    header: ['WAVE', 'CLUSTER', 'RELEASE', 'RESULT', 'DETAIL'],
    rows: targets.map((result) => {
      const { target, status, rollback } = result;
      return {
        cells: [
          String(target.wave),
          target.cluster,
          releaseCellOf(target),
          resultCellOf(result),
          shortened(detailOf(result)),
        ],
        style:
          rollback?.status === 'succeeded' && status === 'succeeded'
            ? 'yellow'
            : STYLES[rollback && status === 'succeeded' ? rollback.status : status],
      };
    }),
  };
}

/** Returns the last line of a run. */
export function environmentHeadline({ name, status, targets }: EnvironmentResult, seconds: number): string {
  const counts = [...groupBy(targets, resultCellOf)].map(([result, same]) => [same.length, result] as const);
  return `${HEADLINES[status]} in ${seconds.toFixed(1)}s in ${name}: ${formatCounts(counts)}`;
}

/** Checks what `--exit-code` asks about: whether any target has changes, needs attention, or is not deployed. */
export function hasChangesAnywhere(command: string, { targets }: EnvironmentResult): boolean {
  if (command === 'status') return targets.some(({ release }) => release?.members.some(needsAttention) ?? true);
  return targets.some(({ plan }) => plan?.hasChanges);
}

function releaseCellOf({ name, cluster }: Target): string {
  return name.slice(cluster.length + 1);
}

function resultCellOf({ status, plan, outcome, rollback }: TargetResult): string {
  if (plan) return 'planned';
  if (rollback) return rollback.status === 'succeeded' ? 'rolled back' : 'not rolled back';
  if (!outcome?.rollback) return status.replace('-', ' ');
  const hasFailed = outcome.rollback.some(({ fate }) => fate === 'failed');
  const hasUndoneAny = outcome.rollback.some(({ fate }) => fate === 'restored' || fate === 'removed');
  const extent = hasUndoneAny ? 'partly undone' : 'not undone';
  return `${status.replace('-', ' ')} and ${hasFailed ? extent : 'undone'}`;
}

function detailOf({ target, reason, plan, outcome, error, rollback }: TargetResult): string {
  const failureOf = (run: Pick<TargetResult, 'outcome' | 'error'>): string | undefined => {
    const describe = describerIn(target.namespace);
    return (
      run.error?.message ??
      (run.outcome &&
        (failuresAmong(run.outcome.objects, describe)[0]?.summary ?? otherFailures(run.outcome, describe)[0]))
    );
  };
  const counts = plan ? plannedCountsOf(plan) : outcome && countsOf(outcome);
  return reason ?? (rollback && failureOf(rollback)) ?? failureOf({ outcome, error }) ?? counts ?? '';
}

function shortened(text: string): string {
  const [line = ''] = text.split('\n');
  return line.length > MAX_DETAIL_LENGTH ? `${line.slice(0, MAX_DETAIL_LENGTH)}…` : line;
}

/** A target lags if another cluster has had a later deploy of its release, with another SHA. */
function statusTable(targets: readonly TargetResult[]): Table {
  const runningOf = ({ release }: TargetResult): { sha?: string; at: string } | undefined =>
    release?.lastDeploy?.rollback === 'complete' ? release.lastDeploy.lastSuccess : release?.lastDeploy;
  const newest = new Map(
    [...groupBy(targets, ({ target }) => releaseCellOf(target))].map(([name, same]) => [
      name,
      same
        .flatMap((result) => {
          const running = runningOf(result);
          return running ? [{ ...running, isRolledBack: result.isRolledBack }] : [];
        })
        .toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at))
        .at(-1),
    ]),
  );
  const rows = targets.map((result): Table['rows'][number] => {
    const { target, release, error } = result;
    const names = [target.cluster, releaseCellOf(target)];
    if (release === undefined)
      return {
        cells: [...names, '', error ? 'unknown' : 'not deployed', '', shortened(error?.message ?? '')],
        style: 'red',
      };

    const { members, lastDeploy, lock } = release;
    const sha = result.unchangedSha ?? runningOf(result)?.sha;
    const { sha: newestSha, isRolledBack } = newest.get(releaseCellOf(target)) ?? {};
    const unhealthy = members.filter(({ health }) => health !== 'ready' && health !== 'unverified');
    const health = formatCounts(
      [...groupBy(unhealthy, (member) => member.health)].map(([state, same]) => [same.length, state] as const),
    );
    const drift = formatCounts([[members.filter((member) => member.drift).length, 'drifted']]);
    const notes = [
      newestSha !== undefined &&
        ![sha, runningOf(result)?.sha].includes(newestSha) &&
        `${isRolledBack ? 'not rolled back to' : 'behind'} ${shortSha(newestSha)}`,
      result.awaitsSoak && lastDeploy?.status === 'succeeded' && !lock && 'not soaked',
      lastDeploy && lastDeploy.status !== 'succeeded' && `last deploy ${lastDeploy.status.replace('-', ' ')}`,
      lock && (lock.isStale ? 'a run was cut off' : 'being deployed'),
    ].filter(Boolean);
    return {
      cells: [...names, shortSha(sha), health || 'healthy', drift, notes.join(', ')],
      style: health ? 'red' : drift || notes.length > 0 ? 'yellow' : undefined,
    };
  });
  return { header: ['CLUSTER', 'RELEASE', 'SHA', 'HEALTH', 'DRIFT', 'NOTE'], rows };
}

function listTable(targets: readonly TargetResult[]): Table {
  const rows = targets.flatMap(({ target, releases, error }) => {
    const missing = {
      cells: [target.namespace, target.release, '', '', '', '', error ? 'unknown' : 'not deployed', ''],
      style: 'dim',
    } as const;
    return (releases ? releasesTable(releases).rows : [missing]).map((row) => ({
      ...row,
      cells: [target.cluster, ...row.cells],
    }));
  });
  return { header: ['CLUSTER', ...releasesTable([]).header], rows };
}
