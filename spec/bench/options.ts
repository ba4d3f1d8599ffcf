import { parseArgs } from 'node:util';
import { type Tool, TOOLS } from './tools.ts';
import { MIN_SIZE } from './workload.ts';

export type Options = { sizes: number[]; delays: number[]; tools: Tool[]; runsFor: (size: number) => number };

export const USAGE = `Usage: npm run bench -- [options]

  --sizes 21,500   objects in the release
  --delays 0,30    round trips in milliseconds; 0 is loopback with no proxy
  --runs N         runs of each scenario (default: 5, or 1 above 100 objects)
  --tools NAMES    from ${TOOLS.map(({ name }) => name).join(',')} (default: all)`;

export function parseOptions(args: string[]): Options {
  const { values } = parseArgs({
    args,
    options: {
      sizes: { type: 'string', default: '21,500' },
      delays: { type: 'string', default: '0,30' },
      runs: { type: 'string' },
      tools: { type: 'string' },
    },
  });
  const runs = values.runs === undefined ? undefined : wholeNumber('--runs', values.runs, 1);
  return {
    sizes: values.sizes.split(',').map((size) => wholeNumber('--sizes', size, MIN_SIZE)),
    delays: values.delays.split(',').map((delay) => wholeNumber('--delays', delay, 0)),
    tools: values.tools?.split(',').map(toolNamed) ?? TOOLS,
    runsFor: (size) => runs ?? (size > 100 ? 1 : 5),
  };
}

function wholeNumber(flag: string, text: string, minimum: number): number {
  if (/^\d+$/.test(text) && Number(text) >= minimum) return Number(text);
  throw new Error(`${flag} takes whole numbers from ${minimum} up, not "${text}".`);
}

function toolNamed(name: string): Tool {
  const tool = TOOLS.find((each) => each.name === name);
  if (!tool) throw new Error(`--tools: there is no tool named "${name}".`);
  return tool;
}
