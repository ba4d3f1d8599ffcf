import { describeMachine } from './machine.ts';
import { type Options, parseOptions, usage } from './options.ts';
import { charts } from './suites/charts.ts';
import { commands } from './suites/commands.ts';
import { fleet } from './suites/fleet.ts';
import { history } from './suites/history.ts';
import { large } from './suites/large.ts';
import { peers } from './suites/peers.ts';
import { scale } from './suites/scale.ts';
import { startup } from './suites/startup.ts';
import { verdict } from './suites/verdict.ts';
import { markdown } from './table.ts';

const SUITES = [peers, scale, large, startup, verdict, commands, history, charts, fleet];

await benchmark(optionsOrUsage());

function optionsOrUsage(): Options {
  const wantsHelp = process.argv.includes('--help');
  try {
    if (!wantsHelp) return parseOptions(process.argv.slice(2), SUITES);
  } catch (error) {
    console.error(`${(error as Error).message}\n`);
  }
  console.error(usage(SUITES));
  process.exit(wantsHelp ? 0 : 1);
}

async function benchmark(options: Options): Promise<void> {
  console.log(await describeMachine());
  for (const suite of options.suites) {
    console.error(suite.name);
    try {
      const tables = await suite.run(options);
      if (tables.length === 0) console.error('  --only and --tools leave none of its cases to run');
      for (const table of tables) console.log(`\n${markdown(table)}`);
    } catch (error) {
      // The other suites share nothing with this one, so their figures still count.
      console.error(error);
      process.exitCode = 1;
    }
  }
}
