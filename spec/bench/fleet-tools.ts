import { join } from 'node:path';
import { dump } from 'js-yaml';
import { searchPathOf, which } from '../sandbox/programs/locate.ts';
import { folderWith } from '../support/files.ts';
import { CHART, valuesFor } from './chart.ts';
import type { Place } from './place.ts';
import { type Command, timeCommand, type Timing } from './timing.ts';
import { DAVIT, toolsEnvironment } from './tools.ts';
import { app, filesOf, type Version } from './workload.ts';

/** A cluster's name is also that of its context. Its namespace is `fleet-` and the name. */
export type Cluster = Place & { name: string };
/** Each release is one app of the workload, and goes to every cluster. `kubeconfig` has every cluster's context. */
export type Fleet = { clusters: Cluster[]; releases: string[]; kubeconfig: string };
/** `prepare` writes the tool's input files, and returns a function that deploys the whole fleet and times that. */
export type FleetTool = { name: string; prepare: (fleet: Fleet, version: Version) => () => Promise<Timing> };

export const davitFleet: FleetTool = {
  name: 'davit',
  prepare({ clusters, releases, kubeconfig }, version) {
    const template = filesOf(app('NAME', 1))['NAME.yaml']!.replaceAll('NAME', '{{name}}').replace(':v1', ':{{tag}}');
    const project = {
      releases: Object.fromEntries(releases.map((name) => [name, { filenames: ['templates'], bindings: [{ name }] }])),
      clusters: Object.fromEntries(clusters.map(({ name }) => [name, { context: name }])),
      environments: {
        bench: {
          namespace: 'fleet-{{cluster}}',
          bindings: [{ tag: `v${version}` }],
          waves: [clusters.map(({ name }) => name)],
        },
      },
    };
    const folder = folderWith({ 'davit.yaml': dump(project), 'templates/app.yaml.hbs': template });
    const command: Command = [DAVIT, 'deploy', '--env', 'bench', '--project', join(folder, 'davit.yaml')];
    return () => timeCommand(command, { env: { KUBECONFIG: kubeconfig } });
  },
};

/**
 * Returns helmfile, or undefined if it is not on PATH. To be as fast as it can, it syncs every target at once from one
 * file, with a local chart that has no lookups, and neither updates dependencies nor creates namespaces.
 */
export async function findHelmfile(): Promise<FleetTool | undefined> {
  const helmfile = which('helmfile', searchPathOf(process.env));
  if (!helmfile) return undefined;
  const env = await toolsEnvironment();
  const chart = folderWith(CHART);
  return {
    name: 'helmfile',
    prepare({ clusters, releases, kubeconfig }, version) {
      const targets = clusters.flatMap(({ name: kubeContext, namespace }) =>
        releases.map((name) => {
          const values = [{ ...valuesFor(app(name, version)), password: `password-of-${name}` }];
          return { name, kubeContext, namespace, chart, values };
        }),
      );
      const state = { helmDefaults: { wait: true, createNamespace: false }, releases: targets };
      const file = join(folderWith({ 'helmfile.yaml': dump(state) }), 'helmfile.yaml');
      const command: Command = [helmfile, '--file', file, 'sync', '--concurrency=0', '--skip-deps', '--skip-refresh'];
      return () => timeCommand(command, { env: { ...env, KUBECONFIG: kubeconfig } });
    },
  };
}
