import { parseArgs } from 'node:util';
import type { Table } from './table.ts';
import { type Tool, TOOLS } from './tools.ts';
import { MIN_SIZE } from './workload.ts';

export type Suite = { name: string; summary: string; run: (options: Options) => Promise<Table[]> };

export type Options = {
  suites: Suite[];
  sizes: number[];
  delays: number[];
  tools: Tool[];
  /** Returns the cases whose name matches `--only`. */
  pick: <Case extends { name: string }>(cases: Case[]) => Case[];
  /** How often to run a case: `--runs` if given, otherwise once for a large release and `usual` times for the rest. */
  runsOf: (usual: number, size?: number) => number;
  shrunk: (amount: number) => number;
};

const LARGEST_REPEATED_SIZE = 100;

export function usage(suites: Suite[]): string {
  return `Usage: npm run -s bench -- [options]

Times the built davit, so build first. Tables go to stdout, as Markdown, and progress to stderr.

  --suites NAMES   from those below (default: all)
  --only PATTERN   only the cases whose name matches this regular expression, such as '^plan|library',
                   'growth', 'large CRDs', 'unrelated pods' or '21 objects, 30 ms';
                   the cases of history start with 'rollback', 'storing' or 'large';
                   those of fleet are 'fleet beside helmfile' and 'fleet scale'
  --sizes 21,500   objects in the release, for peers, scale, commands, history and charts
  --runs N         runs of each case (default: 3 to 10; 1 above ${LARGEST_REPEATED_SIZE} objects, of the large CRDs and of fleet scale);
                   the large releases of history always run once
  --delays 0,30    for peers, history and charts, round trips in milliseconds; 0 is loopback with no proxy
  --tools NAMES    for peers, rollback, charts and fleet, from ${namesOf(TOOLS)} (default: all);
                   the others are compared with the first; in fleet, helm stands for helmfile
  --warm           keep the discovery and OpenAPI caches of kubectl and Helm between runs; davit has none
  --shrink N       for a quick try, divide the unrelated objects, the rendered objects, the large CRDs,
                   the large releases and changes, and the number of releases in a fleet by N

${suites.map(({ name, summary }) => `  ${name.padEnd(10)}${summary}`).join('\n')}`;
}

export function parseOptions(args: string[], suites: Suite[]): Options {
  const { values } = parseArgs({
    args,
    options: {
      suites: { type: 'string' },
      only: { type: 'string', default: '' },
      sizes: { type: 'string', default: '21,500' },
      runs: { type: 'string' },
      delays: { type: 'string', default: '0,30' },
      tools: { type: 'string' },
      warm: { type: 'boolean' },
      shrink: { type: 'string', default: '1' },
    },
  });
  const only = new RegExp(values.only);
  const runs = values.runs === undefined ? undefined : wholeNumber('--runs', values.runs, 1);
  const shrink = wholeNumber('--shrink', values.shrink, 1);
  return {
    suites: chosen('--suites', values.suites, suites),
    sizes: values.sizes.split(',').map((size) => wholeNumber('--sizes', size, MIN_SIZE)),
    delays: values.delays.split(',').map((delay) => wholeNumber('--delays', delay, 0)),
    tools: chosen('--tools', values.tools, TOOLS).map((tool) => ({ ...tool, isWarm: values.warm })),
    pick: (cases) => cases.filter(({ name }) => only.test(name)),
    runsOf: (usual, size = 0) => runs ?? (size > LARGEST_REPEATED_SIZE ? 1 : usual),
    shrunk: (amount) => Math.ceil(amount / shrink),
  };
}

function wholeNumber(flag: string, text: string, minimum: number): number {
  if (/^\d+$/.test(text) && Number(text) >= minimum) return Number(text);
  throw new Error(`${flag} takes whole numbers from ${minimum} up, not "${text}".`);
}

function chosen<Choice extends { name: string }>(flag: string, text: string | undefined, all: Choice[]): Choice[] {
  if (text === undefined) return all;
  return text.split(',').map((name) => {
    const choice = all.find((each) => each.name === name);
    if (!choice) throw new Error(`${flag} takes names from ${namesOf(all)}, not "${name}".`);
    return choice;
  });
}

function namesOf(choices: { name: string }[]): string {
  return choices.map(({ name }) => name).join(',');
}
