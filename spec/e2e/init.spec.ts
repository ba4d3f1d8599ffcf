import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { davit } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { exited } from '../support/stage.ts';

describe('davit init', () => {
  it('writes an app that renders with each of its bindings', async () => {
    const folder = join(folderWith({}), 'new', 'deploy');
    exited(0, await davit(['init', folder]));
    const render = (name) =>
      davit(['render', '-f', `${folder}/templates`, '--bindings', `@${folder}/bindings/${name}.yaml`]);
    expect((await render('staging')).stdout)
      .to.include('LOG_LEVEL: debug')
      .and.not.include('PodDisruptionBudget');
    expect((await render('production')).stdout)
      .to.include('replicas: 3')
      .and.include('PodDisruptionBudget');
  });

  it('refuses a folder that is not empty, and a path that is a file', async () => {
    const folder = folderWith({ 'notes.txt': 'mine' });
    expect(exited(1, await davit(['init', folder]))).to.include('never overwrites');
    expect(exited(1, await davit(['init', join(folder, 'notes.txt')]))).to.include('not a directory');
    expect(readdirSync(folder)).to.eql(['notes.txt']);
  });
});
