import { count, megabytes, ratio, seconds, type Table } from './table.ts';
import type { Comparison } from './trial.ts';

/** `setting` has a cell for each of the leading columns. */
export type Row = Comparison & { setting: string[]; runs: number };

/** Returns a table of times, with ratios to the first of `names`, and a table of requests and memory. */
export function comparisonTables(title: string, leading: string[], names: string[], rows: Row[]): Table[] {
  const [subject, ...others] = names;
  const each = (unit: string) => names.map((name) => `${name} (${unit})`);
  const times = {
    title: `${title}: time`,
    header: [...leading, 'scenario', 'runs', ...each('s'), ...others.map((other) => `${other} ÷ ${subject}`)],
    rows: rows.map(({ setting, scenario, runs, results }) => [
      ...setting,
      scenario,
      runs,
      ...results.map((result) => seconds(result.seconds)),
      ...results.slice(1).map((result) => ratio(result.seconds, results[0]!.seconds)),
    ]),
  };
  const costs = {
    title: `${title}: requests (of which writes), and peak memory`,
    header: [...leading, 'scenario', ...names, ...each('MB')],
    rows: rows.map(({ setting, scenario, results }) => [
      ...setting,
      scenario,
      ...results.map(({ requests, writes }) => `${count(requests)} (${count(writes)})`),
      ...results.map(({ peakBytes }) => megabytes(peakBytes)),
    ]),
  };
  return [times, costs];
}
