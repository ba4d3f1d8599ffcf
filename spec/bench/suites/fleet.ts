import type { Sandbox } from '../../sandbox/index.ts';
import { mergeKubeconfigs } from '../../support/kubeconfigs.ts';
import { checkState, emptyNamespace } from '../cluster-state.ts';
import { comparisonTables } from '../comparison.ts';
import { type Cluster, davitFleet, findHelmfile, type Fleet, type FleetTool } from '../fleet-tools.ts';
import type { Options, Suite } from '../options.ts';
import { newPlace } from '../place.ts';
import { inTurns, medians, type Sample, sample } from '../runs.ts';
import { withDelayedSandbox } from '../side-by-side.ts';
import { count, type Table } from '../table.ts';
import { app, type Version } from '../workload.ts';

type Server = { sandbox: Sandbox; kubeconfig: string };
type Contender = { name: string; tool: FleetTool; fleet: Fleet };
type Scenario = { name: string; version: Version };

const RELEASES = 10;
const SANDBOXES = 3;
const ROUND_TRIP_MS = 30;
const CONTEXTS_AT_SCALE = [5, 50];

/** The change gives every release a new image. */
const SCENARIOS: Scenario[] = [
  { name: 'new', version: 1 },
  { name: 'unchanged', version: 1 },
  { name: 'changed', version: 2 },
];

export const fleet: Suite = {
  name: 'fleet',
  summary: `davit deploy --env beside helmfile sync, on ${SANDBOXES} clusters; and 50 targets against 500`,
  async run(options) {
    const cases = [
      { name: 'fleet beside helmfile', measure: measureBesideHelmfile },
      { name: 'fleet scale', measure: measureScale },
    ];
    const tables: Table[] = [];
    for (const { name, measure } of options.pick(cases)) {
      console.error(`  ${name}`);
      tables.push(...(await measure(options)));
    }
    return tables;
  },
};

async function measureBesideHelmfile({ tools: chosen, shrunk, runsOf }: Options): Promise<Table[]> {
  const tools: FleetTool[] = [];
  for (const { name } of chosen) {
    if (name === 'davit') tools.push(davitFleet);
    if (name !== 'helm') continue;
    const helmfile = await findHelmfile();
    if (helmfile) tools.push(helmfile);
    else console.error('  helmfile is not on PATH, so it is skipped. conda-forge has it.');
  }
  if (tools.length === 0) return [];

  const releases = shrunk(RELEASES);
  return withServers(SANDBOXES, async (servers) => {
    const contenders: Contender[] = [];
    for (const tool of tools)
      contenders.push({ name: tool.name, tool, fleet: await newFleet(tool.name, servers, releases) });
    const title = `${count(releases * SANDBOXES)} targets on ${SANDBOXES} clusters, ${ROUND_TRIP_MS} ms`;
    return compareFleets(title, contenders, runsOf(3));
  });
}

function measureScale({ shrunk, runsOf }: Options): Promise<Table[]> {
  const releases = shrunk(RELEASES);
  return withDelayedSandbox(ROUND_TRIP_MS, async (sandbox, kubeconfig) => {
    const contenders: Contender[] = [];
    for (const contexts of CONTEXTS_AT_SCALE) {
      const servers = Array.from({ length: contexts }, () => ({ sandbox, kubeconfig }));
      const name = `${count(contexts * releases)} targets`;
      contenders.push({ name, tool: davitFleet, fleet: await newFleet(`of-${contexts}`, servers, releases) });
    }
    return compareFleets(`Many targets on one sandbox, ${ROUND_TRIP_MS} ms`, contenders, runsOf(1));
  });
}

async function compareFleets(title: string, contenders: Contender[], runs: number): Promise<Table[]> {
  // One untimed release warms the servers, and each tool's caches for their addresses.
  for (const contender of contenders) {
    const oneRelease = { ...contender.fleet, releases: contender.fleet.releases.slice(0, 1) };
    await runTrial({ ...contender, fleet: oneRelease }, SCENARIOS.slice(0, 1));
  }
  const trialsOfEach = await inTurns(contenders, runs, (contender) => runTrial(contender, SCENARIOS));
  const rows = SCENARIOS.map(({ name }, index) => ({
    setting: [],
    scenario: name,
    runs,
    results: trialsOfEach.map((trials) => medians(trials.map((samples) => samples[index]!))),
  }));
  const names = contenders.map(({ name }) => name);
  return comparisonTables(title, [], names, rows);
}

/** Times the scenarios in order, checks every cluster after each, and then empties the namespaces. */
async function runTrial(contender: Contender, scenarios: Scenario[]): Promise<Sample[]> {
  const { clusters, releases } = contender.fleet;
  const manifestsOf = (version: Version) => releases.flatMap((release) => app(release, version));
  const samples: Sample[] = [];
  for (const { name, version } of scenarios) {
    const manifests = manifestsOf(version);
    const checkCluster = (cluster: Cluster) =>
      checkState(cluster, manifests, manifests).catch((cause: unknown) => {
        throw new Error(`${contender.name} left ${cluster.name} in the wrong state after "${name}".`, { cause });
      });
    const time = contender.tool.prepare(contender.fleet, version);
    samples.push(await sample(clusters, time, () => Promise.all(clusters.map(checkCluster))));
  }
  for (const cluster of clusters) await emptyNamespace(cluster, manifestsOf(1));
  return samples;
}

/** Gives each of `servers` a context and a namespace. A server that is listed several times gets several. */
async function newFleet(prefix: string, servers: Server[], releases: number): Promise<Fleet> {
  const clusters: Cluster[] = [];
  for (const [index, { sandbox, kubeconfig }] of servers.entries()) {
    const name = `${prefix}-${index}`;
    clusters.push({ name, ...(await newPlace(sandbox, kubeconfig, `fleet-${name}`)) });
  }
  return {
    clusters,
    releases: Array.from({ length: releases }, (_, index) => `app-${index}`),
    kubeconfig: mergeKubeconfigs(clusters),
  };
}

/** Starts sandboxes, each behind a delay proxy, and stops them when `use` is done. */
function withServers<T>(amount: number, use: (servers: Server[]) => Promise<T>): Promise<T> {
  if (amount === 0) return use([]);
  return withDelayedSandbox(ROUND_TRIP_MS, (sandbox, kubeconfig) =>
    withServers(amount - 1, (others) => use([{ sandbox, kubeconfig }, ...others])),
  );
}
