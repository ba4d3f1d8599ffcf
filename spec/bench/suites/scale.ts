import type { Sandbox } from '../../sandbox/index.ts';
import { comparisonTables } from '../comparison.ts';
import { checkCrowd, createCrowd, type Crowd, crowds } from '../crowds.ts';
import type { Options, Suite } from '../options.ts';
import { newPlace, type Place, withSandbox } from '../place.ts';
import { count, percentOver, seconds, type Table } from '../table.ts';
import { davit } from '../tools.ts';
import { compare, deployScenarios, warmUp } from '../trial.ts';

const GROWTH = 10;

export const scale: Suite = {
  name: 'scale',
  summary: `the largest size against ${GROWTH} times as many objects; each size beside unrelated CRDs, objects and pods`,
  async run(options) {
    const tables: Table[] = [];
    if (options.pick([{ name: 'growth' }]).length > 0) {
      tables.push(...(await withSandbox((sandbox) => measureGrowth(options, sandbox))));
    }
    const picked = options.pick(crowds(options.shrunk));
    if (picked.length > 0) {
      tables.push(await withSandbox((main) => withSandbox((spare) => measureCrowds(options, picked, main, spare))));
    }
    return tables;
  },
};

async function measureGrowth({ sizes, runsOf }: Options, sandbox: Sandbox): Promise<Table[]> {
  console.error('  growth');
  const base = Math.max(...sizes);
  const place = await newPlace(sandbox);
  await warmUp(davit, place);
  const contenders = [base, base * GROWTH].map((size) => ({
    name: `${count(size)} objects`,
    tool: davit,
    place,
    scenarios: deployScenarios(size),
  }));
  const runs = runsOf(3, base * GROWTH);
  const rows = (await compare(contenders, runs)).map((comparison) => ({ ...comparison, setting: [], runs }));
  return comparisonTables(
    'Growth',
    [],
    contenders.map(({ name }) => name),
    rows,
  );
}

/** Times deploys with and without each crowd. Each has its own namespace or sandbox, so the runs can alternate. */
async function measureCrowds({ sizes, runsOf }: Options, picked: Crowd[], main: Sandbox, spare: Sandbox) {
  const plain = { name: 'alone', place: await newPlace(main) };
  const crowded: { name: string; place: Place; crowd: Crowd }[] = [];
  for (const crowd of picked) {
    console.error(`  creating ${crowd.name}`);
    const place = await newPlace(crowd.isClusterWide ? spare : main);
    await createCrowd(place, crowd);
    crowded.push({ name: crowd.name, place, crowd });
  }
  const settings = [plain, ...crowded];
  for (const { place } of settings) await warmUp(davit, place);

  const rows: Table['rows'] = [];
  for (const size of sizes) {
    console.error(`  ${size} objects`);
    const runs = runsOf(3, size);
    const contenders = settings.map((setting) => ({ ...setting, tool: davit, scenarios: deployScenarios(size) }));
    for (const { scenario, results } of await compare(contenders, runs)) {
      const [alone, ...others] = results.map((result) => result.seconds);
      rows.push([count(size), scenario, runs, seconds(alone!), ...others.map((time) => percentOver(time, alone!))]);
    }
  }
  for (const { place, crowd } of crowded) await checkCrowd(place, crowd);
  const header = ['objects', 'scenario', 'runs', 'alone (s)', ...picked.map(({ name }) => name)];
  return { title: 'In a crowded cluster', header, rows };
}
