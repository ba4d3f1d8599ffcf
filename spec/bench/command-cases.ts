import { deepStrictEqual, match, strictEqual } from 'node:assert';
import { isDeepStrictEqual } from 'node:util';
import type { V1Deployment, V1Pod } from '@kubernetes/client-node';
import { behaving, container, object } from '../support/objects.ts';
import type { Library } from './library.ts';
import { collectionOf, list, type Place } from './place.ts';
import { timeCommand, type Timing } from './timing.ts';
import { davitAt } from './tools.ts';
import type { Manifest } from './workload.ts';

export type Release = {
  place: Place;
  library: Library;
  manifests: Manifest[];
  folders: { same: string; oneChange: string; allChanged: string };
};

export type CommandCase = {
  name: string;
  /** What it does to the release. Without an effect, it may not write. */
  effect?: 'creates' | 'acts' | 'removes';
  time: (release: Release) => Promise<Timing>;
};

const HAS_CHANGES = 2;

export const TASK_TEMPLATE: Manifest = object('v1', 'PodTemplate', 'task', {
  template: {
    metadata: { name: 'task', ...behaving('complete', { 'run-ms': 0 }).metadata },
    spec: { restartPolicy: 'Never', ...container({ name: 'task-runner' }).spec },
  },
});

/** In the order of a release's life: the case that creates it has to be first, and the one that removes it last. */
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
  { name: 'status', time: ({ place }) => cli(place, ['status']) },
  { name: 'prune, nothing to do', time: ({ place, folders }) => cli(place, ['prune', '-f', folders.same]) },
  { name: 'run', effect: 'acts', time: runTask },
  { name: 'restart, every Deployment', effect: 'acts', time: restart },
  { name: 'prune --all', effect: 'removes', time: ({ place }) => cli(place, ['prune', '--all']) },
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
    'restart passed over some Deployments.',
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
