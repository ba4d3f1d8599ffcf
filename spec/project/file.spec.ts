import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect } from 'chai';
import { load } from 'js-yaml';
import { render } from '../../lib/index.ts';
import { davit, ROOT, start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { exited } from '../support/stage.ts';

const PROJECT = `releases:
  db: { namespace: shop, filenames: [.] }
  shop:
    namespace: shop-{{cluster}}
    filenames: [.]
    needs: [db]
clusters:
  eu:
  us: { context: prod-us }
environments:
  production:
    waves: [[eu], [us]]
    soak: 5m
    bindings: ['@.values.yaml']
`;
const FILES = {
  'app.yaml.hbs':
    'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{release}}\ndata:\n  key: {{namespace}} {{color}}\n',
  '.values.yaml': 'color: red',
};

const rendered = (project: string, options = {}) =>
  render({
    env: 'production',
    project: join(folderWith({ ...FILES, 'davit.yaml': project }), 'davit.yaml'),
    ...options,
  });
const errorOf = (project: string, options = {}) =>
  rendered(project, options).then(
    () => 'accepted',
    ({ message }) => message.replaceAll(/\S*davit\.yaml/g, 'davit.yaml'),
  );

describe('a project file', () => {
  it('gives each target its namespace and bindings, and is no manifest itself', async () => {
    for (const text of [PROJECT, `\uFEFF${PROJECT.replaceAll('\n', '\r\n')}`]) {
      const { targets } = await rendered(text, { release: 'shop' });
      expect(targets.map(({ target, objects }) => [target.name, objects.map(({ data }) => data.key)])).to.eql([
        ['eu/shop', ['shop-eu red']],
        ['us/shop', ['shop-us red']],
      ]);
    }
  });

  it('is not confused with a manifest of the same name, and is found from a folder below', async () => {
    const manifest = 'apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: davit}\n';
    const folder = folderWith({ ...FILES, 'davit.yaml': PROJECT, 'access/davit.yaml': manifest });
    const { stdout } = await start('sh', [
      '-c',
      `cd '${folder}/access' && '${ROOT}exe/davit' render --env production --cluster us`,
    ]);
    expect(stdout).to.include('# Target: us/shop').and.include('kind: ServiceAccount');
  });

  const mistakes = [
    ['an unknown key', ['soak:', 'saok:'], 'davit.yaml:13: unknown key saok. Did you mean soak?'],
    [
      'a flag for an option',
      ['soak: 5m', 'global-timeout: 5m'],
      'davit.yaml:13: unknown key global-timeout. Did you mean globalTimeoutSeconds?',
    ],
    [
      'a key of another section',
      ['soak: 5m', 'needs: [db]'],
      'davit.yaml:13: the key needs belongs in an entry of releases.',
    ],
    ['consent', ['soak: 5m', 'allowDelete: [Namespace]'], 'davit.yaml:13: allowDelete is consent'],
    [
      'a soak without a unit',
      ['soak: 5m', 'soak: 300'],
      'davit.yaml:13: environments.production.soak must be a duration',
    ],
    [
      'a shell line as the check',
      ['soak: 5m', 'check: ./a | b'],
      'davit.yaml:13: environments.production.check must be a list of strings.',
    ],
    [
      'flat waves',
      ['[[eu], [us]]', '[eu, us]'],
      'davit.yaml:12: environments.production.waves must be a list of lists',
    ],
    ['no waves', ['    waves: [[eu], [us]]\n', ''], 'davit.yaml:11: environments.production.waves is required.'],
    ['an unknown cluster', ['[us]]', '[use]]'], 'davit.yaml:12: there is no cluster called use. Did you mean us?'],
    ['a cluster in two waves', ['[us]]', '[us, eu]]'], 'davit.yaml:12: the cluster eu is in the waves twice.'],
    ['an unknown need', ['[db]', '[dv]'], 'davit.yaml:6: there is no release called dv. Did you mean db?'],
    ['a cycle', ['db: { ', 'db: { needs: [shop], '], 'davit.yaml:2: needs has a cycle: db needs shop needs db.'],
    ['a repeated key', ['  eu:', '  us:'], 'davit.yaml:9: this key is repeated'],
    [
      'a binding that YAML takes for a boolean',
      ["'@.values.yaml'", '{ color: no }'],
      'davit.yaml:14: YAML reads this binding as a boolean',
    ],
    ['a pin without a value', ['{ context: prod-us }', '{ context: prod-us, id: }'], 'id has no value'],
    ['a release without files', ['    filenames: [.]\n', ''], 'davit.yaml:3: the release shop has no filenames'],
    ['an undefined name in a namespace', ['{{cluster}}', '{{pr}}'], 'davit.yaml:4: pr is not defined'],
    [
      'an invalid namespace',
      ['shop-{{cluster}}', 'Shop-{{cluster}}'],
      'davit.yaml:4: The namespace "Shop-eu" is not a valid name',
    ],
  ] as const;
  for (const [what, [from, to], message] of mistakes) {
    it(`is refused, with its line, for ${what}`, async () => {
      expect(await errorOf(PROJECT.replace(from, to))).to.include(message);
    });
  }

  it('is refused with options that name nothing, or that it replaces', async () => {
    expect(await errorOf(PROJECT, { env: 'prodution' })).to.include('Did you mean production?');
    expect(await errorOf(PROJECT, { cluster: ['ue'] })).to.include('has no cluster called ue');
    expect(await errorOf(PROJECT, { release: [] })).to.include('empty list');
    expect(await errorOf(PROJECT, { filenames: ['x'] })).to.include('the project file has the filenames');
    expect(exited(1, await davit(['deploy', 'a', 'b', '-f', 'c', '--cluster', 'eu']))).to.include(
      'needs the option env',
    );
  });

  it('is written by init, with a JSON Schema that accepts it and rejects a typo', async () => {
    const folder = join(folderWith({}), 'new');
    exited(0, await davit(['init', folder]));
    const text = readFileSync(join(folder, 'davit.yaml'), 'utf8');
    const [, schemaFile] = /\$schema=(\S+)/.exec(text);
    const isValid = new Ajv({ allowUnionTypes: true }).compile(
      JSON.parse(readFileSync(join(folder, schemaFile), 'utf8')),
    );
    expect([text, PROJECT].map((each) => isValid(load(each)))).to.eql([true, true]);
    for (const to of ['saok: 5m', 'adopt: true', 'prune: 3'])
      expect(isValid(load(PROJECT.replace('soak: 5m', to))), to).to.equal(false);
    expect((await render({ env: 'staging', project: join(folder, 'davit.yaml') })).targets[0].yaml).to.include(
      'LOG_LEVEL: debug',
    );
  });
});
