import type { EnvironmentResult } from '../../environment-result.ts';
import type { ResultDocument } from '../document.ts';
import { historyRows } from '../history.ts';
import type { Line } from '../lines.ts';
import { previewSections } from '../preview.ts';
import { tableRows } from '../table.ts';
import type { Row, Style } from '../terminal/colors.ts';
import { planGroupsOf } from './plan-groups.ts';
import { environmentHeadline, targetsTable } from './tables.ts';

/** Formats the result of a command with `--env` that only reads. One that writes ends in a table on stderr instead. */
export function environmentRows(command: string, result: EnvironmentResult): Row[] {
  const { targets } = result;
  const heading = (text: string): Row => [`== ${text}`, 'cyan'];
  if (command === 'history') {
    return targets.flatMap(({ target, history, reason, error }): Row[] => [
      [`# ${target.name}`, 'cyan'],
      ...(history
        ? historyRows(history)
        : [[reason ?? error?.message.split('\n')[0] ?? '', error ? 'red' : 'dim'] as const]),
      ['', undefined],
    ]);
  }
  if (!isOnlyRead(command, result)) return [];
  const plans = planGroupsOf(targets).flatMap(({ title, plan }) => [heading(title), ...previewSections(plan)]);
  return [...plans, ...tableRows(targetsTable(command, result), '')];
}

export function isOnlyRead(command: string, { targets }: EnvironmentResult): boolean {
  return ['status', 'list', 'history', 'render'].includes(command) || targets.some(({ plan }) => plan);
}

/** Returns the closing lines of a run: what went wrong outside the targets, one table, and how it all ended. */
export function closingLines({ command, seconds }: ResultDocument, result: EnvironmentResult): Line[] {
  if (isOnlyRead(command, result))
    return result.targets.flatMap(({ target, error }): Line[] =>
      error ? [{ level: 'error', label: target.name, text: error.message }] : [],
    );
  const level = result.status === 'succeeded' ? 'info' : 'error';
  const tones: Partial<Record<Style, Line['tone']>> = { bold: 'heading', dim: 'faint' };
  return [
    ...result.problems.map((text): Line => ({ level: 'error', text })),
    ...tableRows(targetsTable(command, result), '').map(([text, style]): Line => ({
      level,
      text,
      tone: style === 'red' ? undefined : ((style && tones[style]) ?? 'plain'),
    })),
    { level, tone: level === 'info' ? 'good' : undefined, text: environmentHeadline(result, seconds) },
  ];
}
