import type { Sandbox } from '../../sandbox/index.ts';
import { startDelayProxy } from '../../sandbox/proxy.ts';
import { comparisonTables, type Row } from '../comparison.ts';
import type { Options, Suite } from '../options.ts';
import { newPlace, withSandbox } from '../place.ts';
import { count } from '../table.ts';
import { compare, type Contender, lifeOfRelease, warmUp } from '../trial.ts';

export const peers: Suite = {
  name: 'peers',
  summary: 'davit deploy beside kubectl and Helm, on loopback and through a delay proxy',
  async run(options) {
    const rows: Row[] = [];
    for (const delayMs of options.delays) rows.push(...(await measureAtDelay(options, delayMs)));
    const names = options.tools.map(({ name }) => name);
    return rows.length > 0 ? comparisonTables('Beside the peers', ['objects', 'round trip'], names, rows) : [];
  },
};

async function measureAtDelay({ sizes, tools, pick, runsOf }: Options, delayMs: number): Promise<Row[]> {
  const roundTrip = delayMs === 0 ? 'loopback' : `${delayMs} ms`;
  const cases = pick(sizes.map((size) => ({ name: `${size} objects, ${roundTrip}`, size })));
  if (cases.length === 0) return [];

  return withDelayedSandbox(delayMs, async (sandbox, kubeconfig) => {
    for (const tool of tools) await warmUp(tool, await newPlace(sandbox, kubeconfig));
    const rows: Row[] = [];
    for (const { name, size } of cases) {
      console.error(`  ${name}`);
      const contenders: Contender[] = [];
      const scenarios = lifeOfRelease(size);
      for (const tool of tools)
        contenders.push({ name: tool.name, tool, place: await newPlace(sandbox, kubeconfig), scenarios });
      const runs = runsOf(5, size);
      const comparisons = await compare(contenders, runs);
      rows.push(...comparisons.map((comparison) => ({ ...comparison, setting: [count(size), roundTrip], runs })));
    }
    return rows;
  });
}

function withDelayedSandbox<T>(delayMs: number, use: (sandbox: Sandbox, kubeconfig: string) => Promise<T>) {
  return withSandbox(async (sandbox) => {
    const proxy = delayMs > 0 ? await startDelayProxy(sandbox, delayMs) : undefined;
    try {
      return await use(sandbox, sandbox.kubeconfigFor({ server: proxy?.server }));
    } finally {
      await proxy?.stop();
    }
  });
}
