import { comparisonTables, type Row } from '../comparison.ts';
import type { Suite } from '../options.ts';
import { measureSideBySide, SETTING_HEADERS } from '../side-by-side.ts';
import type { Table } from '../table.ts';
import { deployScenarios } from '../trial.ts';

const OWN_TOOLS = ['davit', 'binary'];

export const peers: Suite = {
  name: 'peers',
  summary: 'davit deploy beside kubectl, Helm and kapp, on loopback and through a delay proxy',
  async run(options) {
    const rows = await measureSideBySide(options, { tools: options.tools, scenariosOf: deployScenarios });
    const names = options.tools.map(({ name }) => name);
    if (rows.length === 0) return [];
    const hasPeers = names.some((name) => !OWN_TOOLS.includes(name));
    return [
      ...comparisonTables('Beside the peers', SETTING_HEADERS, names, rows),
      ...(hasPeers ? [summary(names, rows)] : []),
    ];
  },
};

/** Compares davit with whichever peer is the fastest in each row. */
function summary(names: string[], rows: Row[]): Table {
  const ratiosOf = (name: string) =>
    rows.map(({ results }) => {
      const ofPeers = results.filter((_, index) => !OWN_TOOLS.includes(names[index]!));
      return Math.min(...ofPeers.map(({ seconds }) => seconds)) / results[names.indexOf(name)]!.seconds;
    });
  const geometricMean = (values: number[]) => values.reduce((product, value) => product * value) ** (1 / values.length);
  return {
    title: "The fastest peer's time ÷ davit's",
    header: ['', 'geometric mean', 'lowest', 'each row'],
    rows: names
      .filter((name) => OWN_TOOLS.includes(name))
      .map((name) => {
        const ratios = ratiosOf(name);
        const each = ratios.map((ratio) => ratio.toFixed(1)).join(', ');
        return [name, geometricMean(ratios).toFixed(2), Math.min(...ratios).toFixed(2), each];
      }),
  };
}
