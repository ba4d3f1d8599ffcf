import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { dump } from 'js-yaml';
import type { Sandbox } from '../sandbox/index.ts';
import { checkState, createNamespace, emptyNamespace } from './cluster-state.ts';
import type { Target, Tool } from './tools.ts';
import { type Manifest, type Version, workload } from './workload.ts';

export type Sample = { tool: string; scenario: string; seconds: number; requests: number };

export const SCENARIOS: { name: string; version: Version }[] = [
  { name: 'first deploy', version: 1 },
  { name: 'no change', version: 1 },
  { name: 'one image changed, one object removed', version: 2 },
];

// The controllers finish with one run before the next is timed.
const SETTLE_MS = 300;

/** Takes one tool through every scenario, in a namespace of its own. */
export async function runTrial(sandbox: Sandbox, kubeconfig: string, tool: Tool, size: number): Promise<Sample[]> {
  const namespace = `${tool.name}-${randomBytes(4).toString('hex')}`;
  const everything = workload(size, 1);
  await createNamespace(sandbox, namespace);

  const samples: Sample[] = [];
  for (const { name, version } of SCENARIOS) {
    const manifests = workload(size, version);
    const folder = writeFolder(sandbox, manifests);
    const requestsBefore = (await sandbox.auditLog()).length;
    await sleep(SETTLE_MS);
    const seconds = await timeCommands(tool, { sandbox, namespace, folder }, kubeconfig);
    await checkState(sandbox, namespace, manifests, everything).catch((cause: unknown) => {
      throw new Error(`${tool.name} left the cluster in the wrong state after "${name}".`, { cause });
    });
    const requests = (await sandbox.auditLog()).length - requestsBefore;
    samples.push({ tool: tool.name, scenario: name, seconds, requests });
  }
  await emptyNamespace(sandbox, namespace, everything);
  return samples;
}

async function timeCommands(tool: Tool, target: Target, kubeconfig: string): Promise<number> {
  // NODE_EXTRA_CA_CERTS adds about 30 ms to each Node start, and is a matter of the machine, not of the tool.
  const env = { ...process.env, ...tool.env, KUBECONFIG: kubeconfig, NODE_EXTRA_CA_CERTS: undefined };
  const start = performance.now();
  for (const [program, ...args] of tool.commands(target)) {
    await promisify(execFile)(program, args, { env, maxBuffer: Infinity });
  }
  return (performance.now() - start) / 1000;
}

function writeFolder(sandbox: Sandbox, manifests: Manifest[]): string {
  const folder = mkdtempSync(join(sandbox.directory, 'manifests-'));
  for (const manifest of manifests) {
    // A file an app, with its objects in the order they depend on each other.
    const path = join(folder, `${manifest.metadata.name}.yaml`);
    writeFileSync(path, `---\n${dump(manifest, { noRefs: true })}`, { flag: 'a' });
  }
  return folder;
}
