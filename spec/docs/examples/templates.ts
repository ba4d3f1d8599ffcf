import { readFileSync } from 'node:fs';
import { expect } from 'chai';
import { load, loadAll } from 'js-yaml';
import { HELPERS } from '../../../lib/input/handlebars/helpers/index.ts';
import { converted, fieldsAfterConverting } from '../../convert/convert.ts';
import { fieldsOf } from '../../input/input.ts';
import { codeIn, example, tableOf } from '../manual.ts';
import { projectWith } from '../project.ts';

/** Reads a block whose first line is a comment with its file path. */
const fileIn = (block) => ({ [/^# (\S+)/.exec(block)[1]]: block });

describe('docs/reference/templates.md', () => {
  const page = 'docs/reference/templates.md';
  const [template, session] = [example(page, '{{#each regions'), example(page, '$ davit render')];
  const [partial, caller] = [example(page, '# partials/labels'), example(page, '{{> labels')];
  const [workers, nginx] = [example(page, '# app/workers'), example(page, '{{include "nginx.conf"')];

  it('shows what its template renders to', async () => {
    const [, command, output] = /^\$ (.*)\n([^]*)/.exec(session());
    expect((await projectWith(fileIn(template())).run(command)).stdout).to.equal(output);
  });

  it('uses a partial as text and as a value', async () => {
    const head = 'apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n';
    const project = projectWith({ ...fileIn(partial()), 'web.yaml.hbs': caller().replace('metadata:\n', head) });
    const labels = { app: 'shop', role: 'web' };
    expect(load((await project.run('davit render -f web.yaml.hbs')).stdout)).to.deep.include({
      metadata: { name: 'web', labels: { ...labels, team: 'checkout' } },
      spec: { selector: labels },
    });
  });

  it('uses local names, lists and maps', async () => {
    const { stdout } = await projectWith(fileIn(workers())).run('davit render -f app');
    expect(loadAll(stdout)[1].data).to.eql({
      ORDER_EXPORT_THREADS: '8',
      'settings.json': '{"limits":{"cpu":1,"memory":"1Gi"},"replicas":1}',
    });
  });

  it('includes a partial that is not YAML', async () => {
    const { data } = await fieldsOf(nginx(), {}, { 'partials/nginx.conf.hbs': 'listen {{port}};\n' });
    expect(data).to.eql({ 'nginx.conf': 'listen 8080;\n' });
  });

  it('lists exactly the helpers that exist', () => {
    const rows = ['Logic', 'Strings', 'Numbers', 'Lists and maps', 'Formats', 'Sources'].flatMap((title) =>
      tableOf(page, title),
    );
    const names = rows.flatMap(([usages]) => codeIn(usages).map((usage) => usage.split(' ')[0]));
    expect([...new Set(names)]).to.have.members([...HELPERS.keys(), 'lookup']);
  });

  it('shows the output of each way to write a value', async () => {
    for (const [written, result] of tableOf(page, 'Template')) {
      const { v } = await fieldsOf(codeIn(written)[0], { n: 3, s: 'no', m: { a: 1 } });
      expect(v, written).to.eql(JSON.parse(codeIn(result)[0]));
    }
  });
});

describe('the Handlebars in docs/moving-from-krane.md', () => {
  it('compares a number with a string as text, and drops one trailing empty string of a split', async () => {
    const erb = 'same: <%= n == "7" %>\none: <%= one.split(",").to_json %>\ntwo: <%= two.split(",").to_json %>';
    expect(await fieldsAfterConverting(erb, { n: 7, one: 'a,b,', two: 'a,b,,' })).to.eql({
      same: true,
      one: ['a', 'b'],
      two: ['a', 'b', ''],
    });
  });

  it('is what convert makes of the ERB beside it', async () => {
    for (const [erb, handlebars] of tableOf('docs/moving-from-krane.md', 'ERB')) {
      const { out } = await converted({ 'in/t.yaml.erb': `v: ${codeIn(erb).join('x')}\n` });
      expect(readFileSync(`${out}/t.yaml.hbs`, 'utf8')).to.equal(`v: ${codeIn(handlebars).join('x')}\n`);
    }
  });
});
