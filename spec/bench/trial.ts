import { checkState, emptyNamespace } from './cluster-state.ts';
import type { Place } from './place.ts';
import { inTurns, medians, type Sample, sample } from './runs.ts';
import { prepareDeploy, type Tool } from './tools.ts';
import { filesOf, type Manifest, MIN_SIZE, workload } from './workload.ts';

export type Scenario = { name: string; manifests: Manifest[] };
export type Contender = { name: string; tool: Tool; place: Place; scenarios: Scenario[] };

/** A scenario's medians, one for each contender. */
export type Comparison = { scenario: string; results: Sample[] };

export function lifeOfRelease(size: number): Scenario[] {
  return [
    { name: 'first deploy', manifests: workload(size, 1) },
    { name: 'no change', manifests: workload(size, 1) },
    { name: 'one image changed, one object removed', manifests: workload(size, 2) },
  ];
}

export async function compare(contenders: Contender[], runs: number): Promise<Comparison[]> {
  const trialsOfEach = await inTurns(contenders, runs, runTrial);
  return contenders[0]!.scenarios.map(({ name }, index) => ({
    scenario: name,
    results: trialsOfEach.map((trials) => medians(trials.map((samples) => samples[index]!))),
  }));
}

/** Untimed. It warms a new server, and the tool's discovery and OpenAPI caches, which are kept for each address. */
export async function warmUp(tool: Tool, place: Place, manifests = workload(MIN_SIZE, 1)): Promise<void> {
  await runTrial({ name: tool.name, tool, place, scenarios: [{ name: 'warm-up', manifests }] });
}

/** Takes one contender through its scenarios, and leaves its place as it found it. */
async function runTrial({ name, tool, place, scenarios }: Contender): Promise<Sample[]> {
  const everything = scenarios[0]!.manifests;
  const samples: Sample[] = [];
  for (const scenario of scenarios) {
    const check = () =>
      checkState(place, scenario.manifests, everything).catch((cause: unknown) => {
        throw new Error(`${name} left the cluster in the wrong state after "${scenario.name}".`, { cause });
      });
    samples.push(await sample(place, await prepareDeploy(tool, place, filesOf(scenario.manifests)), check));
  }
  await emptyNamespace(place, everything);
  return samples;
}
