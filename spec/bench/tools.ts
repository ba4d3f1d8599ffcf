import { ROOT } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import type { Place } from './place.ts';
import { type Command, timeCommand, type Timing } from './timing.ts';

export type Tool = {
  name: string;
  env?: Record<string, string>;
  /** Run in turn, they apply the files, wait for their rollout and prune. */
  commands: (place: Place, files: Record<string, string>) => Command[] | Promise<Command[]>;
};

export const DAVIT = `${ROOT}exe/davit`;

export function davitAt({ sandbox, namespace }: Place, command: string, ...args: string[]): Command {
  return [DAVIT, command, namespace, sandbox.context, ...args];
}

export const davit: Tool = {
  name: 'davit',
  commands: (place, files) => [davitAt(place, 'deploy', '-f', folderWith(files))],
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
  async commands({ sandbox, kubeconfig, namespace }, files) {
    const chart = folderWith({
      'Chart.yaml': 'apiVersion: v2\nname: bench\nversion: 1.0.0\n',
      ...Object.fromEntries(Object.entries(files).map(([name, content]) => [`templates/${name}`, content])),
    });
    // The sandbox's Helm ignores $KUBECONFIG, so without the flag it would go around the delay proxy.
    const target = ['--kubeconfig', kubeconfig, '-n', namespace];
    return [[await sandbox.helm(), ...target, 'upgrade', '--install', '--wait', 'bench', chart]];
  },
};

export const TOOLS = [davit, kubectl, helm];

/** Writes the tool's input. Call the result to deploy it, and time that. */
export async function prepareDeploy(tool: Tool, place: Place, files: Record<string, string>) {
  const commands = await tool.commands(place, files);
  return async (): Promise<Timing> => {
    const total = { seconds: 0, peakBytes: 0 };
    for (const command of commands) {
      const { seconds, peakBytes } = await timeCommand(command, { env: { ...tool.env, KUBECONFIG: place.kubeconfig } });
      total.seconds += seconds;
      total.peakBytes = Math.max(total.peakBytes, peakBytes);
    }
    return total;
  };
}
