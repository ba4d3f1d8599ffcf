import { fileURLToPath } from 'node:url';
import type { Sandbox } from '../sandbox/index.ts';

export type Target = { sandbox: Sandbox; namespace: string; folder: string };

export type Tool = {
  name: string;
  env?: Record<string, string>;
  /** Run in turn, they apply the folder, wait for its rollout and prune. */
  commands: (target: Target) => [program: string, ...args: string[]][];
};

const DAVIT = fileURLToPath(new URL('../../exe/davit', import.meta.url));

/** The first is the one that the others are compared with. */
export const TOOLS: Tool[] = [
  {
    name: 'davit',
    commands: ({ sandbox, namespace, folder }) => [[DAVIT, 'deploy', namespace, sandbox.context, '-f', folder]],
  },
  {
    name: 'kubectl',
    env: { KUBECTL_APPLYSET: 'true' },
    commands: ({ sandbox, namespace, folder }) => [
      [sandbox.kubectl, '-n', namespace, 'apply', '--server-side', '--prune', '--applyset=bench', '-f', folder],
      [sandbox.kubectl, '-n', namespace, 'rollout', 'status', 'deployment'],
    ],
  },
];
