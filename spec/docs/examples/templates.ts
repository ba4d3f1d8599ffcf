import { expect } from 'chai';
import { load } from 'js-yaml';
import { fieldsOf } from '../../input/input.ts';
import { codeIn, example, tableOf } from '../manual.ts';
import { projectWith } from '../project.ts';

/** Reads a block whose first line is a comment with its file path. */
const fileIn = (block) => ({ [/^# (\S+)/.exec(block)[1]]: block });

describe('docs/templates.md', () => {
  const page = 'docs/templates.md';
  const [template, session] = [example(page, '{{#each regions'), example(page, '$ davit render')];
  const [partial, caller] = [example(page, '# partials/labels'), example(page, '{{> labels')];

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

  it('shows the output of each way to write a value', async () => {
    for (const [written, result] of tableOf(page, 'Template')) {
      const { v } = await fieldsOf(codeIn(written)[0], { n: 3, s: 'no', m: { a: 1 } });
      expect(v, written).to.eql(JSON.parse(codeIn(result)[0]));
    }
  });
});

describe('the Handlebars in docs/krane.md', () => {
  const bindings = {
    current_sha: '0123456789abcdef',
    image: { tag: 'v2' },
    settings: { a: 1 },
    key: 'key',
    env: 'production',
    queues: ['mail', 'orders'],
    region: 'eu',
  };
  const partials = { 'partials/env.yaml.hbs': 'role-{{role}}' };
  const WHAT_ERB_GIVES = {
    '<%= current_sha %>': '0123456789abcdef',
    '<%= image["tag"] %>': 'v2',
    '<%= replicas || 2 %>': 2,
    '<%= current_sha[0, 8] %>': '01234567',
    '<%= settings.to_json %>': { a: 1 },
    '<%= Base64.strict_encode64(key) %>': 'a2V5',
    '<% if env == "production" %>': 'x',
    '<% queues.each do |queue| %>': 'xx',
    '<%= partial "env", role: "web" %>': 'role-web',
    '<%= ENV["REGION"] %>': 'eu',
  };

  it('renders the same output as the ERB beside it', async () => {
    const results = {};
    for (const [erb, handlebars] of tableOf('docs/krane.md', 'ERB')) {
      const tags = codeIn(handlebars).filter((code) => code.startsWith('{{'));
      results[codeIn(erb)[0]] = (await fieldsOf(`v: ${tags.join('x')}`, bindings, partials)).v;
    }
    expect(results).to.eql(WHAT_ERB_GIVES);
  });
});
