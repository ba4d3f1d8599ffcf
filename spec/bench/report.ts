import { availableParallelism, cpus, totalmem } from 'node:os';
import { type Sample, SCENARIOS } from './trial.ts';

export type Series = { size: number; delayMs: number; runs: number; samples: Sample[] };

export function describeMachine(kubernetesVersion: string): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}, ${process.platform} ${process.arch}`;
  return `${machine}; Node ${process.version}; Kubernetes ${kubernetesVersion} with simulated nodes. Medians.`;
}

export function markdownTable(tools: string[], allSeries: Series[]): string {
  const [subject, ...peers] = tools;
  const header = [
    'objects',
    'round trip',
    'scenario',
    'runs',
    ...tools.map((tool) => `${tool} (s)`),
    ...peers.map((peer) => `${peer} ÷ ${subject}`),
    ...tools.map((tool) => `${tool} requests`),
  ];
  const rows = allSeries.flatMap((series) => SCENARIOS.map(({ name }) => row(tools, series, name)));
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((cells) => cells[column]!.length)));
  return [header, widths.map((width) => '-'.repeat(width)), ...rows]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column]!)).join(' | ')} |`)
    .join('\n');
}

function row(tools: string[], { size, delayMs, runs, samples }: Series, scenario: string): string[] {
  const byTool = tools.map((tool) => samples.filter((sample) => sample.tool === tool && sample.scenario === scenario));
  const times = byTool.map((own) => median(own.map(({ seconds }) => seconds)));
  return [
    String(size),
    delayMs === 0 ? 'loopback' : `${delayMs} ms`,
    scenario,
    String(runs),
    ...times.map((time) => time.toFixed(2)),
    ...times.slice(1).map((time) => (time / times[0]!).toFixed(1)),
    ...byTool.map((own) => String(Math.round(median(own.map(({ requests }) => requests))))),
  ];
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}
