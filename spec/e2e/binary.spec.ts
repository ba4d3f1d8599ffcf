import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { exited, newStage } from '../support/stage.ts';

describe('the single executable', () => {
  const folder = folderWith({ 'erb/a.yml.erb': 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: <%= name %>\n' });
  const binary = join(folder, 'davit');
  /** Runs it outside the checkout, with no PATH and no other variable than those given. */
  const run = (words, ...variables) =>
    start('sh', ['-c', 'cd "$0" && exec env -i "$@"', folder, ...variables, binary, ...words.split(' ')]);

  before(async function () {
    // Such a Node can't be made into one file.
    if (process.config.variables.node_shared) this.skip();
    exited(0, await start(process.execPath, ['exe/build-binary.mjs', binary]));
  });

  it('writes the example app, deploys it and tears it down, in an empty environment', async () => {
    const { namespace, kubeconfig } = await newStage();
    const davit = async (words) => exited(0, await run(words, `KUBECONFIG=${kubeconfig}`));
    await davit('init');
    const input = '-f deploy/templates --bindings @deploy/bindings/staging.yaml';
    expect(await davit(`deploy ${namespace} sandbox --cluster-wide ${input}`)).to.include('Deployment/web ready');
    expect(await davit(`prune ${namespace} sandbox --cluster-wide --all`)).to.include('Deployment/web pruned');
  });

  it('has the Ruby parser inside it', async () => {
    exited(0, await run('convert erb --out converted'));
    expect(readFileSync(join(folder, 'converted/a.yml.hbs'), 'utf8')).to.include('name: {{name}}');
  });

  it('ignores the NODE_OPTIONS of a job', async () => {
    const result = await run('--version', 'NODE_OPTIONS=--require=./missing.js');
    expect([exited(0, result), result.stdout.startsWith('davit ')]).to.eql(['', true]);
  });
});
