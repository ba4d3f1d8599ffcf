import { randomBytes } from 'node:crypto';
import { folderWith } from '../../support/files.ts';
import { comparisonTables } from '../comparison.ts';
import type { Options, Suite } from '../options.ts';
import { newPlace, withSandbox } from '../place.ts';
import { measureSideBySide, SETTING_HEADERS } from '../side-by-side.ts';
import { count, megabytes, seconds, type Table } from '../table.ts';
import { davit, davitAt, type Tool } from '../tools.ts';
import { rollbackScenarios, deployScenarios, runTrial, type Scenario, warmUp } from '../trial.ts';
import { type Manifest, MIN_SIZE, workload, workloadWithNewImage } from '../workload.ts';

const LARGE_RELEASE_OBJECTS = 5000;
const LARGE_RELEASE_BYTES = 20e6;
const BYTES_PER_CONFIG_MAP = 500e3;

const davitWithoutHistory: Tool = {
  name: '--history-limit 0',
  commands: (place, files) => [davitAt(place, 'deploy', '--history-limit', '0', '-f', folderWith(files))],
};

export const history: Suite = {
  name: 'history',
  summary: 'davit rollback beside Helm, the cost of storing revisions, and rollbacks of large releases',
  async run(options) {
    return [...(await measureRollback(options)), ...(await measureStoring(options)), ...(await measureLarge(options))];
  },
};

async function measureRollback(options: Options): Promise<Table[]> {
  const tools = options.tools.filter((tool) => tool.rollback);
  if (tools.length === 0) return [];
  const rows = await measureSideBySide(options, {
    prefix: 'rollback, ',
    tools,
    scenariosOf: (size) => rollbackScenarios(workload(size, 1), workloadWithNewImage(size)),
  });
  if (rows.length === 0) return [];
  const names = tools.map(({ name }) => name);
  const rollbacks = rows.filter(({ scenario }) => scenario === 'rollback');
  return comparisonTables('Rolling back one changed image', SETTING_HEADERS, names, rollbacks);
}

async function measureStoring(options: Options): Promise<Table[]> {
  const measured = await measureSideBySide(options, {
    prefix: 'storing, ',
    tools: [davit, davitWithoutHistory],
    // The second deploy changes nothing, so it stores no revision.
    scenariosOf: (size, tool) => expectingRevisions(deployScenarios(size), tool === davit ? [1, 1, 2] : [0, 0, 0]),
  });
  if (measured.length === 0) return [];
  const rows = measured.map(({ setting, scenario, runs, results }) => [
    ...setting,
    scenario,
    runs,
    ...results.map((result) => seconds(result.seconds)),
    // Two decimals, because the difference is a few percent.
    (results[0]!.seconds / results[1]!.seconds).toFixed(2),
    ...results.map(({ requests }) => count(requests)),
  ]);
  const figures = ['with (s)', 'without (s)', 'with ÷ without', 'requests with', 'requests without'];
  const header = [...SETTING_HEADERS, 'scenario', 'runs', ...figures];
  return [{ title: 'Deploying with history, and without (--history-limit 0)', header, rows }];
}

async function measureLarge({ pick, shrunk }: Options): Promise<Table[]> {
  const size = Math.max(shrunk(LARGE_RELEASE_OBJECTS), MIN_SIZE);
  const configMaps = shrunk(LARGE_RELEASE_BYTES / BYTES_PER_CONFIG_MAP);
  const cases = pick([
    {
      name: `large, ${count(size)} objects`,
      change: 'one image, one object removed',
      scenarios: () => rollbackScenarios(workload(size, 1), workload(size, 2)),
    },
    {
      name: `large, ${(configMaps * BYTES_PER_CONFIG_MAP) / 1e6} MB of random data`,
      change: 'all the data',
      scenarios: () => rollbackScenarios(randomConfigMaps(configMaps), randomConfigMaps(configMaps)),
    },
  ]);
  if (cases.length === 0) return [];

  const rows: Table['rows'] = [];
  for (const { name, change, scenarios: makeScenarios } of cases) {
    console.error(`  ${name}`);
    const scenarios = expectingRevisions(makeScenarios(), [1, 2, 3]);
    const samples = await withSandbox(async (sandbox) => {
      const place = await newPlace(sandbox);
      await warmUp(davit, place);
      return runTrial({ name: davit.name, tool: davit, place, scenarios });
    });
    for (const [index, sample] of samples.entries()) {
      const figures = [seconds(sample.seconds), megabytes(sample.peakBytes), count(sample.requests)];
      rows.push([name, change, scenarios[index]!.name, ...figures]);
    }
  }
  const header = ['release', 'what changes', 'scenario', 'time (s)', 'peak memory (MB)', 'requests'];
  return [{ title: 'Rolling back a large release, one run each', header, rows }];
}

function expectingRevisions(scenarios: Scenario[], revisionsAfterEach: number[]): Scenario[] {
  return scenarios.map((scenario, index) => ({ ...scenario, revisions: revisionsAfterEach[index] }));
}

/** Makes ConfigMaps of random bytes, which gzip can't compress. Each call gives the same names and new data. */
function randomConfigMaps(amount: number): Manifest[] {
  return Array.from({ length: amount }, (_, index) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: `random-${index}` },
    binaryData: { content: randomBytes(BYTES_PER_CONFIG_MAP).toString('base64') },
  }));
}
