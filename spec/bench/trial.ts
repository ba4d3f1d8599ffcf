import { strictEqual } from 'node:assert';
import { checkState, countRevisions, emptyNamespace } from './cluster-state.ts';
import type { Place } from './place.ts';
import { inTurns, medians, type Sample, sample } from './runs.ts';
import { prepareDeploy, prepareRollback, type Tool } from './tools.ts';
import { filesOf, type Manifest, MIN_SIZE, workload } from './workload.ts';

export type Scenario = {
  name: string;
  /** What the cluster must hold afterwards. They are also the tool's input, unless this is a rollback or has `files`. */
  manifests: Manifest[];
  files?: Record<string, string>;
  isRollback?: boolean;
  /** How many revisions davit must have stored afterwards. Not checked if absent. */
  revisions?: number;
  /** A further check of the cluster afterwards. */
  check?: (place: Place) => Promise<void>;
};
export type Contender = { name: string; tool: Tool; place: Place; scenarios: Scenario[] };

/** A scenario's medians, one for each contender. */
export type Comparison = { scenario: string; results: Sample[] };

export function deployScenarios(size: number): Scenario[] {
  return [
    { name: 'first deploy', manifests: workload(size, 1) },
    { name: 'no change', manifests: workload(size, 1) },
    { name: 'one image changed, one object removed', manifests: workload(size, 2) },
  ];
}

export function rollbackScenarios(first: Manifest[], changed: Manifest[]): Scenario[] {
  return [
    { name: 'first deploy', manifests: first },
    { name: 'change', manifests: changed },
    { name: 'rollback', manifests: first, isRollback: true },
  ];
}

export async function compare(contenders: Contender[], runs: number): Promise<Comparison[]> {
  const trialsOfEach = await inTurns(contenders, runs, runTrial);
  return contenders[0]!.scenarios.map(({ name }, index) => ({
    scenario: name,
    results: trialsOfEach.map((trials) => medians(trials.map((samples) => samples[index]!))),
  }));
}

/** Deploys once, untimed, since a new server is slow to answer its first requests. */
export async function warmUp(
  tool: Tool,
  place: Place,
  manifests = workload(MIN_SIZE, 1),
  files?: Scenario['files'],
): Promise<void> {
  await runTrial({ name: tool.name, tool, place, scenarios: [{ name: 'warm-up', manifests, files }] });
}

/** Times a contender's scenarios in order, checks the cluster after each, and then empties the namespace. */
export async function runTrial({ name, tool, place, scenarios }: Contender): Promise<Sample[]> {
  const everything = scenarios[0]!.manifests;
  const samples: Sample[] = [];
  for (const scenario of scenarios) {
    const check = () =>
      checkScenario(place, scenario, everything).catch((cause: unknown) => {
        throw new Error(`${name} left the cluster in the wrong state after "${scenario.name}".`, { cause });
      });
    const time = scenario.isRollback
      ? await prepareRollback(tool, place)
      : await prepareDeploy(tool, place, scenario.files ?? filesOf(scenario.manifests));
    samples.push(await sample(place, time, check));
  }
  await emptyNamespace(place, everything);
  return samples;
}

async function checkScenario(
  place: Place,
  { manifests, revisions, check }: Scenario,
  everything: Manifest[],
): Promise<void> {
  await checkState(place, manifests, everything);
  await check?.(place);
  if (revisions === undefined) return;
  const stored = await countRevisions(place);
  strictEqual(stored, revisions, `The namespace holds ${stored} revisions, not ${revisions}.`);
}
