import { comparisonTables } from '../comparison.ts';
import type { Suite } from '../options.ts';
import { measureSideBySide, SETTING_HEADERS } from '../side-by-side.ts';
import { deployScenarios } from '../trial.ts';

export const peers: Suite = {
  name: 'peers',
  summary: 'davit deploy beside kubectl and Helm, on loopback and through a delay proxy',
  async run(options) {
    const rows = await measureSideBySide(options, { tools: options.tools, scenariosOf: deployScenarios });
    const names = options.tools.map(({ name }) => name);
    return rows.length > 0 ? comparisonTables('Beside the peers', SETTING_HEADERS, names, rows) : [];
  },
};
