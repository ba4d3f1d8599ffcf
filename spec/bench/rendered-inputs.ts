import { ok, strictEqual } from 'node:assert';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { folderWith } from '../support/files.ts';
import { CHART, valuesFor } from './chart.ts';
import { measureOffline, type OfflineCase } from './offline.ts';
import type { Options } from './options.ts';
import type { Table } from './table.ts';
import { timeCommand } from './timing.ts';
import { DAVIT, toolsEnvironment } from './tools.ts';
import { filesOf, workload } from './workload.ts';

type Environment = Record<string, string>;
/** `args` follow `davit render`, and the output must contain `expected`. */
type Input = { args: string[]; env: Environment; expected: string };

const MANIFESTS = workload(21, 1);

export const INPUTS: { name: string; prepare: (env: Environment) => Input | Promise<Input> }[] = [
  { name: 'davit render, a chart', prepare: chartInput },
  { name: 'davit render, a kustomization', prepare: kustomizationInput },
  { name: 'davit render, SOPS bindings', prepare: sopsInput },
];

/** Times `davit render` of the inputs for which it runs another program. */
export async function measureRenderedInputs(options: Options): Promise<Table[]> {
  const cases: OfflineCase[] = [];
  for (const { name, prepare } of options.pick(INPUTS)) {
    const { args, env, expected } = await prepare(await toolsEnvironment());
    const check = (stdout: string) => {
      strictEqual(stdout.match(/^kind: /gm)?.length, MANIFESTS.length);
      ok(stdout.includes(expected), `The output of "${name}" lacks "${expected}".`);
    };
    cases.push({ name, env, command: () => [DAVIT, 'render', ...args], check });
  }
  return measureOffline(`Rendering ${MANIFESTS.length} objects with other programs`, options, cases);
}

function chartInput(env: Environment): Input {
  const values = join(folderWith({ 'values.yaml': dump(valuesFor(MANIFESTS)) }), 'values.yaml');
  return { args: ['-f', folderWith(CHART), '--bindings', `@${values}`], env, expected: 'example.test/app-0:v1' };
}

function kustomizationInput(env: Environment): Input {
  const files = filesOf(MANIFESTS);
  const kustomization = { resources: Object.keys(files), images: [{ name: 'example.test/app-0', newTag: 'v2' }] };
  const folder = folderWith({ ...files, 'kustomization.yaml': dump(kustomization) });
  return { args: ['-f', folder], env, expected: 'example.test/app-0:v2' };
}

async function sopsInput(env: Environment): Promise<Input> {
  const folder = folderWith({ 'plain.yaml': dump({ password: 'a-password-from-sops', tag_unencrypted: 'v2' }) });
  const [key, plain, encrypted] = [
    join(folder, 'key.txt'),
    join(folder, 'plain.yaml'),
    join(folder, 'values.sops.yaml'),
  ];
  await timeCommand(['age-keygen', '-o', key], { env });
  const recipient = (await timeCommand(['age-keygen', '-y', key], { env })).stdout.trim();
  await timeCommand(['sops', '--encrypt', '--age', recipient, '--output', encrypted, plain], { env });

  const template = Object.values(filesOf(MANIFESTS))
    .join('')
    .replaceAll(/password-of-\S+/g, '{{password}}')
    .replaceAll(':v1', ':{{tag_unencrypted}}');
  return {
    args: ['-f', folderWith({ 'apps.yaml.hbs': template }), '--bindings', `@${encrypted}`],
    env: { ...env, SOPS_AGE_KEY_FILE: key },
    // The check looks for the value that sops leaves unencrypted, because davit redacts the others.
    expected: 'example.test/app-0:v2',
  };
}
