import { deepStrictEqual, ok } from 'node:assert';
import { join } from 'node:path';
import type { V1Secret } from '@kubernetes/client-node';
import { dump } from 'js-yaml';
import { folderWith } from '../../support/files.ts';
import { CHART, valuesFor } from '../chart.ts';
import { comparisonTables } from '../comparison.ts';
import type { Suite } from '../options.ts';
import { pathOf, type Place, send } from '../place.ts';
import { measureSideBySide, SETTING_HEADERS } from '../side-by-side.ts';
import { davitAt, helmAt, type Tool, toolsEnvironment } from '../tools.ts';
import type { Scenario } from '../trial.ts';
import { type Manifest, MIN_SIZE, workload } from '../workload.ts';

export const charts: Suite = {
  name: 'charts',
  summary: 'davit deploy of a chart with values and lookups, beside helm upgrade --install --wait',
  async run(options) {
    const all = await chartTools();
    const tools = options.tools.flatMap(({ name }) => all.filter((tool) => tool.name === name));
    if (tools.length === 0) return [];
    const warmUpScenario = scenariosOf(MIN_SIZE)[0]!;
    const rows = await measureSideBySide(options, { prefix: 'chart, ', tools, scenariosOf, warmUpScenario });
    const names = tools.map(({ name }) => name);
    return rows.length > 0 ? comparisonTables('A chart', SETTING_HEADERS, names, rows) : [];
  },
};

async function chartTools(): Promise<Tool[]> {
  const chart = folderWith(CHART);
  const values = (files: Record<string, string>) => join(folderWith(files), 'values.yaml');
  return [
    {
      name: 'davit',
      env: await toolsEnvironment(),
      commands: (place, files) => [davitAt(place, 'deploy', '-f', chart, '--bindings', `@${values(files)}`)],
    },
    {
      name: 'helm',
      commands: async (place, files) => [
        await helmAt(place, 'upgrade', '--install', '--wait', 'bench', chart, '--values', values(files)),
      ],
    },
  ];
}

function scenariosOf(size: number): Scenario[] {
  const [first, changed] = [workload(size, 1), workload(size, 2)];
  let generated: string[];
  const rememberPasswords = async (place: Place) => {
    generated = await passwordsIn(place, first);
  };
  const checkPasswords = async (place: Place) => {
    deepStrictEqual(await passwordsIn(place, first), generated, 'A generated password has changed.');
  };
  return [
    { name: 'new', manifests: first, check: rememberPasswords },
    { name: 'unchanged', manifests: first, check: checkPasswords },
    { name: 'changed', manifests: changed, check: checkPasswords },
  ].map((scenario) => ({ ...scenario, files: { 'values.yaml': dump(valuesFor(scenario.manifests)) } }));
}

function passwordsIn(place: Place, manifests: Manifest[]): Promise<string[]> {
  const secrets = manifests.filter(({ kind }) => kind === 'Secret');
  return Promise.all(
    secrets.map(async (secret) => {
      const { data } = await send<V1Secret>(place, 'GET', pathOf(place, secret));
      ok(data?.PASSWORD, `Secret/${secret.metadata.name} has no password.`);
      return data.PASSWORD;
    }),
  );
}
