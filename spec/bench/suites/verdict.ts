import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../sandbox/eventually.ts';
import { folderWith } from '../../support/files.ts';
import { service, widget, widgetCrd } from '../../support/objects.ts';
import type { Suite } from '../options.ts';
import { collectionOf, create, newPlace, pathOf, type Place, send, withSandbox } from '../place.ts';
import { median } from '../runs.ts';
import { milliseconds, type Table } from '../table.ts';
import { timeCommand } from '../timing.ts';
import { davitAt } from '../tools.ts';
import { filesOf, type Manifest } from '../workload.ts';

type Case = { name: string; make: (name: string) => Manifest; waiting: object; settled: object };

const GROUP = 'example.test';
// Long enough for davit to be idle on its watches when a status changes.
const PAUSE_MS = 250;

const readyCondition = (status: string) => ({ conditions: [{ type: 'Ready', status, reason: 'Bench' }] });

const CASES: Case[] = [
  {
    name: 'a LoadBalancer Service gets its address',
    make: (name) => service(name, { spec: { type: 'LoadBalancer' } }),
    waiting: {},
    settled: { loadBalancer: { ingress: [{ hostname: 'balancer.example.test' }] } },
  },
  {
    name: 'a custom resource turns Ready',
    make: (name) => widget(GROUP, name),
    waiting: readyCondition('False'),
    settled: readyCondition('True'),
  },
];

export const verdict: Suite = {
  name: 'verdict',
  summary: 'the delay from a status change to its verdict on stderr',
  async run({ pick, runsOf }) {
    const cases = pick(CASES);
    if (cases.length === 0) return [];
    return withSandbox(async (sandbox) => {
      const place = await newPlace(sandbox);
      await create(place, widgetCrd(GROUP, { hasStatus: true }));
      await eventually(() => send(place, 'GET', collectionOf(place, widget(GROUP, 'any'))));
      const rows: Table['rows'] = [];
      for (const each of cases) {
        console.error(`  ${each.name}`);
        const delays = await measureDelays(await newPlace(sandbox), each, runsOf(10));
        rows.push([each.name, delays.length, milliseconds(median(delays)), milliseconds(Math.max(...delays))]);
      }
      return [
        { title: 'From a status change to its verdict', header: ['change', 'runs', 'median (ms)', 'worst (ms)'], rows },
      ];
    });
  },
};

/** One deploy waits for `runs` objects, which settle one by one, so a verdict that is held back until the end fails. */
async function measureDelays(place: Place, { make, waiting, settled }: Case, runs: number): Promise<number[]> {
  const manifests = Array.from({ length: runs }, (_, index) => make(`awaited-${index}`));
  const printed: { text: string; at: number }[] = [];
  const setStatus = (manifest: Manifest, status: object) =>
    send(place, 'PATCH', `${pathOf(place, manifest)}/status`, { status });

  async function settleOneByOne(): Promise<number[]> {
    for (const manifest of manifests) await eventually(() => setStatus(manifest, waiting));
    const delays: number[] = [];
    for (const manifest of manifests) {
      await sleep(PAUSE_MS);
      const line = new RegExp(`/${manifest.metadata.name} ready\\b`);
      // Start the clock before the request: davit's watch may see the change before we get the response.
      const changedAt = performance.now();
      await setStatus(manifest, settled);
      const printedAt = await eventually(() => {
        const found = printed.find(({ text }) => line.test(text));
        if (!found) throw new Error(`davit printed nothing like ${line}:\n${printed.map(({ text }) => text).join('')}`);
        return found.at;
      });
      if (printedAt < changedAt) throw new Error(`davit called ${manifest.metadata.name} ready before it was.`);
      delays.push((printedAt - changedAt) / 1000);
    }
    return delays;
  }

  // The timeout ends davit if the measurement breaks off.
  const command = davitAt(place, 'deploy', '-f', folderWith(filesOf(manifests)), '--global-timeout', `${30 + runs}s`);
  const onStderr = (text: string) => void printed.push({ text, at: performance.now() });
  const deploy = timeCommand(command, { env: { KUBECONFIG: place.kubeconfig }, onStderr });
  const [delays] = await Promise.all([settleOneByOne(), deploy]);
  return delays;
}
