import type { LastDeploy, MemberStatus, ReleaseStatus } from '../events.ts';
import { groupBy } from '../util/group-by.ts';
import { ambiguousKinds, describerIn } from '../resource/identity.ts';
import { formatCounts } from './lines.ts';
import type { Row, Style } from './terminal/colors.ts';

const STYLES: Readonly<Record<MemberStatus['health'], Style | undefined>> = {
  ready: undefined,
  unverified: 'dim',
  progressing: 'yellow',
  failing: 'red',
  missing: 'red',
  unknown: 'yellow',
};

const ROLLBACKS = { complete: ', and was rolled back', incomplete: ', and its rollback did not undo all of it' };

export function needsAttention({ health, drift }: MemberStatus): boolean {
  return drift !== undefined || (health !== 'ready' && health !== 'unverified');
}

/** Formats a status as text. Members that need attention come last, so that the end of the output shows them. */
export function statusRows(status: ReleaseStatus): Row[] {
  const describe = describerIn(status.namespace, ambiguousKinds(status.members));
  const members = status.members.toSorted((a, b) => Number(needsAttention(a)) - Number(needsAttention(b)));
  const memberRows = ({ id, health, detail, drift, additions }: MemberStatus): Row[] => [
    [`${health.padEnd(11)} ${describe(id)}${detail && `: ${detail}`}`, STYLES[health]],
    ...(drift ? [[`${'  drifted'.padEnd(11)} ${drift}`, 'yellow'] as const] : []),
    ...(additions ? [[`${'  extra'.padEnd(11)} ${additions}`, 'dim'] as const] : []),
  ];
  return [
    ...members.flatMap(memberRows),
    ...(members.length > 0 ? [['', undefined] as const] : []),
    ...statusNotes(status).map((text): Row => [text, undefined]),
    [statusTotals(status), 'bold'],
  ];
}

export function statusNotes({ lastDeploy, lock, unchecked }: ReleaseStatus): string[] {
  const { status = '', rollback, lastSuccess } = lastDeploy ?? {};
  const ending = `${status.replace('-', ' ')}${rollback ? ROLLBACKS[rollback] : ''}`;
  const describeDeploy = ({ by, at, sha }: NonNullable<LastDeploy['lastSuccess']>): string =>
    `${sha ? `, of ${sha},` : ''} by ${by} at ${at.slice(0, 19)}Z`;
  return [
    ...(lastSuccess ? [`Last success${describeDeploy(lastSuccess)}`] : []),
    ...(lastDeploy ? [`Last deploy${describeDeploy(lastDeploy)}: ${ending}`] : []),
    ...(lock
      ? [
          lock.isStale
            ? `A run of ${lock.holder} was cut off. Deploy again to finish it.`
            : `${lock.holder} holds the lock.`,
        ]
      : []),
    ...unchecked,
  ];
}

export function statusTotals({ namespace, release, members }: ReleaseStatus): string {
  const healths = [...groupBy(members, ({ health }) => health)].map(
    ([health, similar]) => [similar.length, health] as const,
  );
  const counts = formatCounts([...healths, [members.filter(({ drift }) => drift).length, 'drifted']]);
  return `Release ${namespace}/${release}: ${counts || 'no members'}`;
}
