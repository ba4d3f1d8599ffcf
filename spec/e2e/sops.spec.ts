import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { dump } from 'js-yaml';
import { chartWith, withToolsOnPath } from '../support/charts.ts';
import { davit, ROOT, start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { configMap, secret } from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

const PASSWORD = 'planted-3f9a1c';
const TEMPLATE = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata:\n  url: db://{{password}}@{{host}}\n';

describe('a file that SOPS has encrypted', () => {
  let stage: Stage;
  let env;
  let recipient: string;
  eachOnNewStage((fresh) => (stage = fresh));
  withToolsOnPath();
  before(async () => {
    const { stdout: key } = await start('age-keygen', []);
    recipient = /age1\w+/.exec(key)[0];
    env = { SOPS_AGE_KEY_FILE: join(folderWith({ key }), 'key') };
  });

  async function encrypted(name: string, text: string): Promise<string> {
    const path = join(folderWith({ [name]: text }), name);
    exited(0, await start('sops', ['encrypt', '--in-place', '--age', recipient, path]));
    return path;
  }
  const documents = (...objects) => objects.map((object) => dump(object)).join('---\n');

  it("is decrypted for a project's teardown only if the namespace's name comes from it", async () => {
    const values = await encrypted('values.yaml', `password: ${PASSWORD}\nhost: db\nspace: ${stage.namespace}\n`);
    const project = (namespace) => ({
      releases: { app: { namespace, filenames: ['app'] } },
      clusters: { sandbox: { context: 'sandbox' } },
      environments: { preview: { waves: [['sandbox']], bindings: [{ space: 'other' }, `@${values}`] } },
    });
    const run = (namespace, keys, ...args) => {
      const folder = folderWith({ 'davit.yaml': dump(project(namespace)), 'app/app.yaml.hbs': TEMPLATE });
      const flags = ['--env=preview', `--project=${folder}/davit.yaml`, `--bindings=name=${stage.namespace}`];
      return davit([...args, ...flags], { env: { KUBECONFIG: stage.kubeconfig, ...keys } });
    };
    exited(0, await run('{{space}}', env, 'deploy'));
    expect(exited(1, await run('{{space}}', {}, 'prune', '--all'))).to.include('sops ended');
    expect(await stage.exists(configMap('app'))).to.equal(true);
    exited(0, await run('{{name}}', {}, 'prune', '--all'));
    expect(await stage.exists(configMap('app'))).to.equal(false);
  });

  it('is deployed with all of its documents, as YAML or as JSON', async () => {
    const yaml = await encrypted(
      'a.yaml',
      `${documents(secret('login', { password: PASSWORD }), configMap('settings'))}---\n# nothing\n`,
    );
    const json = await encrypted('b.json', JSON.stringify(configMap('other')));
    expect(exited(0, await stage.davit('deploy', ['-f', yaml, json], env))).to.include('Secret/login created');
    expect(atob((await stage.get(secret('login', {}))).data.password)).to.equal(PASSWORD);
    expect(await stage.survivors([configMap('settings'), configMap('other')])).to.have.length(2);
  });

  it('has its values redacted from the plan, the saved plan and the history, although they are in no Secret', async () => {
    const input = ['-f', folderWith({ 'app.yaml.hbs': TEMPLATE })];
    const flags = async (password, host) => [
      ...input,
      '--bindings',
      `@${await encrypted('v.yaml', `password: ${password}`)}`,
      `host=${host}`,
    ];
    exited(0, await stage.davit('deploy', await flags(PASSWORD, 'a'), env));
    expect((await stage.get(configMap('app'))).data.url).to.equal(`db://${PASSWORD}@a`);

    const file = join(folderWith({}), 'saved.plan');
    const planFor = async (password) => {
      const { stdout } = await stage.davit('plan', [...(await flags(password, 'b')), '--out', file], env);
      return { stdout, saved: JSON.parse(readFileSync(file, 'utf8')).writes };
    };
    const [same, rotated] = [await planFor(PASSWORD), await planFor('planted-other')];
    const history = await stage.davit('history', ['--revision', '1']);
    for (const output of [same, rotated, history])
      expect(JSON.stringify(output)).to.include('db://[redacted]@').and.not.include('planted');
    expect(rotated.saved[0].template).to.equal(same.saved[0].template);
  });

  it("gives its values to a chart, and has them redacted from the chart's errors", async () => {
    const values = `@${await encrypted('v.yaml', `password: ${PASSWORD}`)}`;
    const chart = chartWith({ 'templates/a.yaml': '{{ fail .Values.password }}' });
    for (const result of [
      await stage.davit('plan', ['-f', chart, '--bindings', values], env),
      await davit(['render', '-f', chart, '--bindings', values], { env }),
    ])
      expect(exited(1, result)).to.include('[redacted]').and.not.include(PASSWORD);
  });

  it('has a number redacted as Helm prints it, and a value that YAML takes for an alias', async () => {
    const values = `@${await encrypted('v.yaml', 'pin: 48151621\npassword: "*Planted2"')}`;
    for (const template of ['{{ fail (toString .Values.pin) }}', 'a: {{ .Values.password }}']) {
      const result = await davit(['render', '-f', chartWith({ 'templates/a.yaml': template }), '--bindings', values], {
        env,
      });
      expect(exited(1, result))
        .to.include('[redacted]')
        .and.not.match(/8151621|Planted/);
    }
  });

  it('can come through stdin or a process substitution', async () => {
    const [folder, path] = [
      folderWith({ 'app.yaml.hbs': TEMPLATE }),
      await encrypted('v.yaml', `password: ${PASSWORD}`),
    ];
    const line = `'${ROOT}exe/davit' render -f '${folder}' --bindings @- @<(echo 'host: a') < '${path}'`;
    expect((await start('bash', ['-c', line], { env })).stdout).to.include(`db://${PASSWORD}@a`);
  });

  it("gives sops's own message without a key, and no digest if it has been tampered with", async () => {
    const path = await encrypted('a.yaml', documents(configMap('a'), configMap('b')));
    const withoutKey = await davit(['render', '-f', path], { env: { HOME: folderWith({}), XDG_CONFIG_HOME: '' } });
    expect(exited(1, withoutKey)).to.include(`${path}: sops ended with`).and.include('Failed to get the data key');
    writeFileSync(path, readFileSync(path, 'utf8').split('\n---\n')[0]);
    expect(exited(1, await davit(['render', '-f', path], { env })))
      .to.include('MAC mismatch')
      .and.not.match(/[\dA-F]{64}/);
  });
});
