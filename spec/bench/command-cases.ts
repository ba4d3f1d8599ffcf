import { deepStrictEqual, match, strictEqual } from 'node:assert';
import { readFileSync, rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { V1Deployment, V1Pod } from '@kubernetes/client-node';
import { behaving, container, object } from '../support/objects.ts';
import { countRevisions } from './cluster-state.ts';
import type { Library } from './library.ts';
import { collectionOf, list, type Place } from './place.ts';
import { timeCommand, type Timing } from './timing.ts';
import { DAVIT, davitAt } from './tools.ts';
import type { Manifest } from './workload.ts';

export type Release = {
  place: Place;
  library: Library;
  manifests: Manifest[];
  /** The objects in `folders.oneChange`. */
  changedManifests: Manifest[];
  planFile: string;
  folders: { same: string; oneChange: string; allChanged: string };
};

export type CommandCase = {
  name: string;
  /** What the command does to the release. A command with no effect must not write to the cluster. */
  effect?: 'creates' | 'acts' | 'changes' | 'removes';
  /** Runs before `time`. Neither its time nor its requests count. */
  prepare?: (release: Release) => Promise<unknown>;
  time: (release: Release) => Promise<Timing>;
};

const HAS_CHANGES = 2;

export const TASK_TEMPLATE: Manifest = object('v1', 'PodTemplate', 'task', {
  template: {
    metadata: { name: 'task', ...behaving('complete', { 'run-ms': 0 }).metadata },
    spec: { restartPolicy: 'Never', ...container({ name: 'task-runner' }).spec },
  },
});

/** The cases share one release, so their order matters: the first creates it, and the last two change and remove it. */
export const COMMAND_CASES: CommandCase[] = [
  { name: 'library deploy, first', effect: 'creates', time: (release) => libraryOutcome(release, 'deploy') },
  { name: 'library deploy, no change', time: (release) => libraryOutcome(release, 'deploy') },
  { name: 'library plan, one change', time: libraryPlan },
  { name: 'library prune, nothing to do', time: (release) => libraryOutcome(release, 'prune') },
  { name: 'library render', time: libraryRender },
  { name: 'plan, no change', time: (release) => plan(release, 'same', 0) },
  { name: 'plan, one change', time: (release) => plan(release, 'oneChange', HAS_CHANGES) },
  { name: 'plan, everything changed', time: (release) => plan(release, 'allChanged', HAS_CHANGES) },
  { name: 'plan --output markdown, everything changed', time: planAsMarkdown },
  { name: 'plan --out, one change', time: savePlan },
  { name: 'history', time: showHistory },
  { name: 'history --revision', time: showRevision },
  { name: 'list', time: listReleases },
  { name: 'status', time: ({ place }) => cli(place, ['status']) },
  { name: 'prune, nothing to do', time: ({ place, folders }) => cli(place, ['prune', '-f', folders.same]) },
  { name: 'run', effect: 'acts', time: runTask },
  { name: 'restart, every Deployment', effect: 'acts', time: restart },
  { name: 'deploy --plan, one change', effect: 'changes', prepare: savePlan, time: deploySavedPlan },
  { name: 'prune --all', effect: 'removes', time: pruneAll },
];

function cli(place: Place, words: [command: string, ...args: string[]], exitCode = 0) {
  return timeCommand(davitAt(place, ...words), { env: { KUBECONFIG: place.kubeconfig }, exitCode });
}

function plan({ place, folders }: Release, folder: keyof Release['folders'], exitCode: number): Promise<Timing> {
  return cli(place, ['plan', '--exit-code', '-f', folders[folder]], exitCode);
}

async function planAsMarkdown({ place, folders }: Release): Promise<Timing> {
  const timing = await cli(place, ['plan', '--output', 'markdown', '-f', folders.allChanged]);
  match(timing.stdout, /app-0/);
  return timing;
}

async function savePlan({ place, folders, planFile }: Release): Promise<Timing> {
  rmSync(planFile, { force: true });
  const timing = await cli(place, ['plan', '--out', planFile, '-f', folders.oneChange]);
  match(readFileSync(planFile, 'utf8'), /app-0:v2/);
  return timing;
}

function deploySavedPlan({ place, folders, planFile }: Release): Promise<Timing> {
  return cli(place, ['deploy', '--plan', planFile, '-f', folders.oneChange]);
}

async function showHistory({ place }: Release): Promise<Timing> {
  const timing = await cli(place, ['history']);
  match(timing.stdout, /^1 .* succeeded/m);
  return timing;
}

async function showRevision({ place, manifests }: Release): Promise<Timing> {
  const timing = await cli(place, ['history', '--revision', '1']);
  strictEqual(timing.stdout.match(/^kind: /gm)?.length, manifests.length);
  return timing;
}

async function listReleases({ place }: Release): Promise<Timing> {
  const timing = await timeCommand([DAVIT, 'list', place.sandbox.context], { env: { KUBECONFIG: place.kubeconfig } });
  match(timing.stdout, new RegExp(place.namespace));
  return timing;
}

async function pruneAll({ place }: Release): Promise<Timing> {
  const timing = await cli(place, ['prune', '--all']);
  strictEqual(await countRevisions(place), 0, 'prune --all left revisions behind.');
  return timing;
}

async function runTask({ place }: Release): Promise<Timing> {
  const path = `${collectionOf(place, { apiVersion: 'v1', kind: 'Pod' })}?fieldSelector=status.phase=Succeeded`;
  const before = await list<V1Pod>(place, path);
  const timing = await cli(place, ['run', '-f', TASK_TEMPLATE.metadata.name]);
  strictEqual((await list(place, path)).length, before.length + 1, 'run left no new pod that has succeeded.');
  return timing;
}

async function restart({ place }: Release): Promise<Timing> {
  const path = collectionOf(place, { apiVersion: 'apps/v1', kind: 'Deployment' });
  const before = await list<V1Deployment>(place, path);
  const timing = await cli(place, ['restart', '--deployments', ...before.map(({ metadata }) => metadata!.name!)]);
  const after = await list<V1Deployment>(place, path);
  const untouched = after.filter(({ spec }, index) => isDeepStrictEqual(spec!.template, before[index]!.spec!.template));
  deepStrictEqual(
    untouched.map(({ metadata }) => metadata!.name),
    [],
    'restart skipped some Deployments.',
  );
  return timing;
}

async function libraryOutcome({ place, library, folders }: Release, task: 'deploy' | 'prune'): Promise<Timing> {
  const { seconds, result } = await library(task, optionsFor(place, folders.same));
  strictEqual(result.status, 'succeeded');
  return { seconds };
}

async function libraryPlan({ place, library, folders }: Release): Promise<Timing> {
  const { seconds, result } = await library('plan', optionsFor(place, folders.oneChange));
  strictEqual(result.hasChanges, true);
  return { seconds };
}

async function libraryRender({ library, manifests, folders }: Release): Promise<Timing> {
  const { seconds, result } = await library('render', { filenames: [folders.same] });
  strictEqual(result.objects.length, manifests.length);
  return { seconds };
}

function optionsFor({ sandbox, kubeconfig, namespace }: Place, folder: string) {
  return { namespace, context: sandbox.context, kubeconfig, filenames: [folder] };
}
