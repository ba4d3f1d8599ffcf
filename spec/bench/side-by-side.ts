import type { Sandbox } from '../sandbox/index.ts';
import { startDelayProxy } from '../sandbox/proxy.ts';
import type { Row } from './comparison.ts';
import type { Options } from './options.ts';
import { newPlace, withSandbox } from './place.ts';
import { count } from './table.ts';
import type { Tool } from './tools.ts';
import { compare, type Contender, type Scenario, warmUp } from './trial.ts';

export type SideBySide = {
  /** Starts the name of each case, so that `--only` can pick the whole comparison. */
  prefix?: string;
  tools: Tool[];
  scenariosOf: (size: number, tool: Tool) => Scenario[];
  /** The untimed first deploy, for tools that don't take plain manifests. */
  warmUpScenario?: Scenario;
};

/** The headers for the `setting` of the rows that `measureSideBySide` returns. */
export const SETTING_HEADERS = ['objects', 'round trip'];

/** Compares the tools, in alternating runs, at each of `--delays` and `--sizes`. */
export async function measureSideBySide(options: Options, comparison: SideBySide): Promise<Row[]> {
  const rows: Row[] = [];
  for (const delayMs of options.delays) rows.push(...(await measureAtDelay(options, comparison, delayMs)));
  return rows;
}

async function measureAtDelay(
  { sizes, pick, runsOf }: Options,
  { prefix = '', tools, scenariosOf, warmUpScenario }: SideBySide,
  delayMs: number,
): Promise<Row[]> {
  const roundTrip = delayMs === 0 ? 'loopback' : `${delayMs} ms`;
  const cases = pick(sizes.map((size) => ({ name: `${prefix}${size} objects, ${roundTrip}`, size })));
  if (cases.length === 0) return [];

  return withDelayedSandbox(delayMs, async (sandbox, kubeconfig) => {
    for (const tool of tools)
      await warmUp(tool, await newPlace(sandbox, kubeconfig), warmUpScenario?.manifests, warmUpScenario?.files);
    const rows: Row[] = [];
    for (const { name, size } of cases) {
      console.error(`  ${name}`);
      const contenders: Contender[] = [];
      for (const tool of tools) {
        const place = await newPlace(sandbox, kubeconfig);
        contenders.push({ name: tool.name, tool, place, scenarios: scenariosOf(size, tool) });
      }
      const runs = runsOf(5, size);
      const comparisons = await compare(contenders, runs);
      rows.push(...comparisons.map((comparison) => ({ ...comparison, setting: [count(size), roundTrip], runs })));
    }
    return rows;
  });
}

export function withDelayedSandbox<T>(delayMs: number, use: (sandbox: Sandbox, kubeconfig: string) => Promise<T>) {
  return withSandbox(async (sandbox) => {
    const proxy = delayMs > 0 ? await startDelayProxy(sandbox, delayMs) : undefined;
    try {
      return await use(sandbox, sandbox.kubeconfigFor({ server: proxy?.server }));
    } finally {
      await proxy?.stop();
    }
  });
}
