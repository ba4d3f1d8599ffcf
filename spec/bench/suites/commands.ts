import { notStrictEqual, strictEqual } from 'node:assert';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Sandbox } from '../../sandbox/index.ts';
import { folderWith } from '../../support/files.ts';
import { checkState, emptyNamespace } from '../cluster-state.ts';
import { COMMAND_CASES, type CommandCase, type Release, TASK_TEMPLATE } from '../command-cases.ts';
import { measureLargeDefinitions } from '../large-definitions.ts';
import { type Library, withLibrary } from '../library.ts';
import { measureOffline, type OfflineCase } from '../offline.ts';
import type { Options, Suite } from '../options.ts';
import { create, newPlace, withSandbox } from '../place.ts';
import { measureRenderedInputs } from '../rendered-inputs.ts';
import { medians, type Sample, sample } from '../runs.ts';
import { count, seconds, type Table } from '../table.ts';
import { DAVIT, davit, prepareDeploy } from '../tools.ts';
import { filesOf, type Manifest, MIN_SIZE, withLabels, workload } from '../workload.ts';

const INIT: OfflineCase = {
  name: 'davit init',
  command: (folder) => [DAVIT, 'init', folder],
  check: (_, folder) => notStrictEqual(readdirSync(folder).length, 0),
};

export const commands: Suite = {
  name: 'commands',
  summary:
    'plan, prune, restart, run, status, history, list, saved plans, init, render with other programs, the library, and large CRDs',
  async run(options) {
    const tables = await measureOffline('Starting out', options, [INIT]);
    tables.push(...(await measureRenderedInputs(options)));
    const cases = options.pick(COMMAND_CASES);
    if (cases.length > 0) {
      tables.push(await withSandbox((sandbox) => withLibrary((library) => measure(options, cases, sandbox, library))));
    }
    if (options.pick([{ name: 'large CRDs' }]).length > 0) {
      tables.push(...(await withSandbox((sandbox) => measureLargeDefinitions(options, sandbox))));
    }
    return tables;
  },
};

async function measure({ sizes, runsOf }: Options, cases: CommandCase[], sandbox: Sandbox, library: Library) {
  console.error('  warming up');
  const libraryCases = cases.filter(({ name }) => name.startsWith('library'));
  await measureRound(await newRelease(sandbox, library, MIN_SIZE), libraryCases);

  const header = ['command'];
  const rows: Table['rows'] = cases.map(({ name }) => [name]);
  for (const size of sizes) {
    const release = await newRelease(sandbox, library, size);
    const runs = runsOf(3, size);
    const rounds: Sample[][] = [];
    for (let run = 1; run <= runs; run++) {
      console.error(`  ${size} objects: run ${run} of ${runs}`);
      rounds.push(await measureRound(release, cases));
    }
    header.push(`${count(size)} objects (s)`, 'requests', 'runs');
    for (const [index, row] of rows.entries()) {
      const result = medians(rounds.map((round) => round[index]!));
      row.push(seconds(result.seconds), count(result.requests), runs);
    }
  }
  return { title: 'Other commands', header, rows };
}

async function newRelease(sandbox: Sandbox, library: Library, size: number): Promise<Release> {
  const place = await newPlace(sandbox);
  await create(place, TASK_TEMPLATE);
  const manifests = workload(size, 1);
  const changedManifests = workload(size, 2);
  const folderOf = (objects: Manifest[]) => folderWith(filesOf(objects));
  const folders = {
    same: folderOf(manifests),
    oneChange: folderOf(changedManifests),
    allChanged: folderOf(manifests.map((manifest) => withLabels(manifest, { revision: 'next' }))),
  };
  const planFile = join(folderWith({}), 'approved.plan');
  return { place, library, manifests, changedManifests, planFile, folders };
}

/** Deploys the release, times each case once, and then empties the namespace. */
async function measureRound(release: Release, cases: CommandCase[]): Promise<Sample[]> {
  const { place, manifests } = release;
  if (cases[0]?.effect !== 'creates') await (await prepareDeploy(davit, place, filesOf(manifests)))();
  const samples: Sample[] = [];
  for (const { name, effect, prepare, time } of cases) {
    console.error(`    ${name}`);
    await prepare?.(release);
    const check = () => checkState(place, manifestsAfter(effect, release), manifests);
    const result = await sample(place, () => time(release), check);
    if (!effect) strictEqual(result.writes, 0, `"${name}" wrote to the cluster.`);
    samples.push(result);
  }
  await emptyNamespace(place, manifests);
  return samples;
}

function manifestsAfter(effect: CommandCase['effect'], { manifests, changedManifests }: Release): Manifest[] {
  if (effect === 'removes') return [];
  return effect === 'changes' ? changedManifests : manifests;
}
