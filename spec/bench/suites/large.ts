import { ok } from 'node:assert';
import { randomBytes } from 'node:crypto';
import { folderWith } from '../../support/files.ts';
import type { Options, Suite } from '../options.ts';
import { newPlace, type Place, send, withSandbox } from '../place.ts';
import { sample } from '../runs.ts';
import { count, megabytes, seconds } from '../table.ts';
import { timeCommand } from '../timing.ts';
import { davitAt } from '../tools.ts';
import { configMap, type Manifest, type Version } from '../workload.ts';

/** Version 1 is deployed, and then `command` is timed on version 2. It must change or prune `amount` objects. */
type LargeCase = {
  name: string;
  amount: number;
  command: 'plan' | 'deploy';
  manifestsOf: (index: number, version: Version) => Manifest[];
};

function casesOf({ shrunk }: Options): LargeCase[] {
  const lines = Array.from({ length: 14_500 }, (_, line) => `key_${line} = ${randomBytes(36).toString('base64')}`);
  const within = (index: number, name: string) => ({
    ...configMap(name),
    metadata: { name, namespace: `team-${index}` },
  });
  return [
    {
      name: 'plan, changed Secrets',
      amount: shrunk(5000),
      command: 'plan',
      manifestsOf: (index) => [
        {
          apiVersion: 'v1',
          kind: 'Secret',
          metadata: { name: `login-${index}` },
          stringData: { password: randomBytes(18).toString('base64') },
        },
      ],
    },
    {
      name: 'plan, changed ConfigMaps of 900 KB',
      amount: shrunk(100),
      command: 'plan',
      manifestsOf: (index, version) => [
        { ...configMap(`file-${index}`), data: { 'app.conf': lines.with(7000, `version = ${version}`).join('\n') } },
      ],
    },
    {
      name: 'deploy, one ConfigMap pruned in each namespace',
      amount: shrunk(300),
      command: 'deploy',
      manifestsOf: (index, version) => ['a', 'b', ...(version === 1 ? ['old'] : [])].map((name) => within(index, name)),
    },
  ];
}

export const large: Suite = {
  name: 'large',
  summary: 'plans of many Secrets and of large ConfigMaps, and a prune in many namespaces',
  async run(options) {
    const rows = [];
    for (const each of options.pick(casesOf(options))) {
      console.error(`  ${each.name}`);
      const result = await withSandbox(async (sandbox) => measure(await newPlace(sandbox), each));
      rows.push([
        each.name,
        count(each.amount),
        seconds(result.seconds),
        megabytes(result.peakBytes),
        count(result.requests),
      ]);
    }
    const header = ['command', 'how many', 'time (s)', 'peak memory (MB)', 'requests'];
    return rows.length > 0 ? [{ title: 'Large changes, one run each', header, rows }] : [];
  },
};

async function measure(place: Place, { amount, command, manifestsOf }: LargeCase) {
  const groupsOf = (version: Version) => Array.from({ length: amount }, (_, index) => manifestsOf(index, version));
  const inputOf = (version: Version) =>
    folderWith(
      Object.fromEntries(
        groupsOf(version)
          .flat()
          .map((manifest, index) => [`${index}.json`, JSON.stringify(manifest)]),
      ),
    );
  const run = (name: string, folder: string, onStderr?: (text: string) => void) =>
    timeCommand(davitAt(place, name, '-f', folder, '--cluster-wide', '--history-limit=0'), {
      env: { KUBECONFIG: place.kubeconfig },
      onStderr,
    });

  for (const [first] of groupsOf(1)) {
    const { namespace: name } = first!.metadata as { namespace?: string };
    if (name) await send(place, 'POST', '/api/v1/namespaces', { metadata: { name } });
  }
  await run('deploy', inputOf(1));
  const changed = inputOf(2);
  const time = async () => {
    let stderr = '';
    const timing = await run(command, changed, (text) => (stderr += text));
    ok(
      command === 'plan' ? timing.stdout.includes(`Plan: ${amount} to update`) : stderr.includes(`, ${amount} pruned`),
    );
    return timing;
  };
  return sample(place, time, async () => {});
}
