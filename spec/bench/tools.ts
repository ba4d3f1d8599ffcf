import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { searchPathOf, which } from '../sandbox/programs/locate.ts';
import { toolsPath } from '../sandbox/tools.ts';
import { ROOT } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import type { Place } from './place.ts';
import { type Command, timeCommand, type Timing } from './timing.ts';

export type Tool = {
  name: string;
  env?: Record<string, string>;
  /** Whether the discovery and OpenAPI caches of its earlier runs are kept. A CI job starts without them. */
  isWarm?: boolean;
  /** The commands that, run in order, apply the files, wait for the rollout and prune. */
  commands: (place: Place, files: Record<string, string>) => Command[] | Promise<Command[]>;
  /** Goes back to the previous revision and waits for its rollout. Absent if the tool keeps no history. */
  rollback?: (place: Place) => Command | Promise<Command>;
};

export const DAVIT = `${ROOT}exe/davit`;

export function davitAt({ sandbox, namespace }: Place, command: string, ...args: string[]): Command {
  return [DAVIT, command, namespace, sandbox.context, ...args];
}

export const davit: Tool = {
  name: 'davit',
  commands: (place, files) => [davitAt(place, 'deploy', '-f', folderWith(files))],
  rollback: (place) => davitAt(place, 'rollback'),
};

const BINARY = `${ROOT}build/davit`;

const binary: Tool = {
  name: 'binary',
  commands: ({ sandbox, namespace }, files) => [
    [BINARY, 'deploy', namespace, sandbox.context, '-f', folderWith(files)],
  ],
};

const KAPP = which('kapp', searchPathOf(process.env));
/** By default kapp polls every 1 or 3 seconds, which would hide its own speed. */
const KAPP_FLAGS = ['--yes', '--wait-check-interval=200ms', '--apply-check-interval=200ms'];

const kapp: Tool = {
  name: 'kapp',
  commands: ({ namespace }, files) => [
    [KAPP!, 'deploy', '-n', namespace, '-a', 'bench', '-f', folderWith(files), ...KAPP_FLAGS],
  ],
};

const kubectl: Tool = {
  name: 'kubectl',
  env: { KUBECTL_APPLYSET: 'true' },
  commands: ({ sandbox, namespace }, files) => [
    [
      sandbox.kubectl,
      '-n',
      namespace,
      'apply',
      '--server-side',
      '--prune',
      '--applyset=bench',
      '-f',
      folderWith(files),
    ],
    [sandbox.kubectl, '-n', namespace, 'rollout', 'status', 'deployment'],
  ],
};

const helm: Tool = {
  name: 'helm',
  async commands(place, files) {
    const chart = folderWith({
      'Chart.yaml': 'apiVersion: v2\nname: bench\nversion: 1.0.0\n',
      ...Object.fromEntries(Object.entries(files).map(([name, content]) => [`templates/${name}`, content])),
    });
    return [await helmAt(place, 'upgrade', '--install', '--wait', 'bench', chart)];
  },
  rollback: (place) => helmAt(place, 'rollback', '--wait', 'bench'),
};

export async function helmAt({ sandbox, kubeconfig, namespace }: Place, ...args: string[]): Promise<Command> {
  // The sandbox's Helm ignores $KUBECONFIG, so without the flag it would go around the delay proxy.
  return [await sandbox.helm(), '--kubeconfig', kubeconfig, '-n', namespace, ...args];
}

/** The single executable is measured if it has been built, and kapp if it is on PATH. */
export const TOOLS = [davit, ...(existsSync(BINARY) ? [binary] : []), kubectl, helm, ...(KAPP ? [kapp] : [])];

/** Returns the variables for a command that runs helm, kustomize or sops. Their caches go to a temporary folder. */
export async function toolsEnvironment(): Promise<Record<string, string>> {
  const home = folderWith({});
  return {
    PATH: await toolsPath(),
    KUBECACHEDIR: `${home}/kube`,
    XDG_CACHE_HOME: `${home}/cache`,
    XDG_CONFIG_HOME: `${home}/config`,
    XDG_DATA_HOME: `${home}/data`,
  };
}

/** Writes the tool's input files, and returns a function that deploys them and times that. */
export async function prepareDeploy(tool: Tool, place: Place, files: Record<string, string>) {
  return timerFor(tool, place, await tool.commands(place, files));
}

/** Returns a function that rolls the release back, and times that. */
export async function prepareRollback(tool: Tool, place: Place) {
  if (!tool.rollback) throw new Error(`${tool.name} can't roll back.`);
  return timerFor(tool, place, [await tool.rollback(place)]);
}

function timerFor(tool: Tool, place: Place, commands: Command[]) {
  return async (): Promise<Timing> => {
    for (const cache of tool.isWarm ? [] : ['kubectl-cache', 'helm-home'])
      rmSync(join(place.sandbox.directory, cache), { recursive: true, force: true });
    const total = { seconds: 0, peakBytes: 0 };
    for (const command of commands) {
      const { seconds, peakBytes } = await timeCommand(command, { env: { ...tool.env, KUBECONFIG: place.kubeconfig } });
      total.seconds += seconds;
      total.peakBytes = Math.max(total.peakBytes, peakBytes);
    }
    return total;
  };
}
