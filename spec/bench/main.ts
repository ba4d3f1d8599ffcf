import { type Sandbox, startSandbox } from '../sandbox/index.ts';
import { startDelayProxy } from '../sandbox/proxy.ts';
import { type Options, parseOptions, USAGE } from './options.ts';
import { describeMachine, markdownTable, type Series } from './report.ts';
import { runTrial, type Sample } from './trial.ts';
import { MIN_SIZE } from './workload.ts';

await benchmark(optionsOrUsage());

function optionsOrUsage(): Options {
  const wantsHelp = process.argv.includes('--help');
  try {
    if (!wantsHelp) return parseOptions(process.argv.slice(2));
  } catch (error) {
    console.error(`${(error as Error).message}\n`);
  }
  console.error(USAGE);
  process.exit(wantsHelp ? 0 : 1);
}

async function benchmark(options: Options): Promise<void> {
  const sandbox = await startSandbox();
  try {
    const series: Series[] = [];
    for (const delayMs of options.delays) series.push(...(await measureAtDelay(sandbox, options, delayMs)));
    const { body } = await sandbox.request<{ gitVersion: string }>('GET', '/version');
    const toolNames = options.tools.map(({ name }) => name);
    console.log(`${describeMachine(body.gitVersion)}\n\n${markdownTable(toolNames, series)}`);
  } finally {
    await sandbox.stop();
  }
}

async function measureAtDelay(sandbox: Sandbox, { sizes, tools, runsFor }: Options, delayMs: number) {
  const proxy = delayMs > 0 ? await startDelayProxy(sandbox, delayMs) : undefined;
  const kubeconfig = sandbox.kubeconfigFor({ server: proxy?.server });
  try {
    // Untimed. It fills kubectl's discovery and OpenAPI caches, which are kept for each server address.
    for (const tool of tools) await runTrial(sandbox, kubeconfig, tool, MIN_SIZE);

    const series: Series[] = [];
    for (const size of sizes) {
      const runs = runsFor(size);
      const samples: Sample[] = [];
      for (let run = 1; run <= runs; run++) {
        console.error(`${size} objects, ${delayMs} ms round trip: run ${run} of ${runs}`);
        // Taking turns to go first spreads any drift of the machine evenly.
        for (const tool of run % 2 ? tools : tools.toReversed()) {
          samples.push(...(await runTrial(sandbox, kubeconfig, tool, size)));
        }
      }
      series.push({ size, delayMs, runs, samples });
    }
    return series;
  } finally {
    await proxy?.stop();
  }
}
