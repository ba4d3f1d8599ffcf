import { chmodSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect } from 'chai';
import { loadAll } from 'js-yaml';
import { startRegistry } from '../sandbox/registry.ts';
import { chartWith, withToolsOnPath } from '../support/charts.ts';
import { davit, start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import {
  annotated,
  behaving,
  configMap,
  deployment,
  job,
  pods,
  secret,
  service,
  taskPod,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { eachOnNewStage, exited, inputOf, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

const FACTS = `apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  release: {{ .Release.Namespace }}/{{ .Release.Name }}
  isUpgrade: "{{ .Release.IsUpgrade }}"
  minor: "{{ .Capabilities.KubeVersion.Minor }}"
  apis: "{{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }} {{ .Capabilities.APIVersions.Has "policy/v1beta1" }}"
  value: "{{ .Values.value }}"
`;
/** As in many public charts, an upgrade fails if the password can't be found. */
const GENERATED = `{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
{{- if and .Release.IsUpgrade (not $old) }}{{ fail "an upgrade needs the password" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: login, labels: {app.kubernetes.io/managed-by: Helm}}
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $old }}
`;

describe('a chart', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  withToolsOnPath();

  const deploy = async (chart, ...flags) =>
    reportOf(0, await stage.davit('deploy', ['-f', chart, ...flags, ...JSON_OUTPUT]));
  const facts = async () => (await stage.get(configMap('facts'))).data;
  const password = async () => (await stage.get(secret('login', {}))).data.password;
  const helm = async (...args) => exited(0, await start(await stage.sandbox.helm(), args));
  const rendered = async (...args) => {
    const result = await davit(['render', ...args]);
    exited(0, result);
    return loadAll(result.stdout);
  };

  it('gets its bindings as values, and the truth about the release and the cluster', async () => {
    const chart = chartWith({ 'templates/facts.yaml': FACTS });
    await deploy(chart, '--bindings', 'value=one');
    const { minor } = (await stage.sandbox.request('GET', '/version')).body;
    expect(await facts()).to.eql({
      release: `${stage.namespace}/shop`,
      isUpgrade: 'false',
      minor,
      apis: 'true false',
      value: 'one',
    });
    await deploy(chart);
    expect((await facts()).isUpgrade).to.equal('true');
  });

  it('keeps a generated password, and writes nothing when it is deployed again', async () => {
    const chart = chartWith({ 'templates/login.yaml': GENERATED, 'templates/pod.yaml': taskPod('once') });
    await deploy(chart);
    expect(await stage.writesDuring(() => deploy(chart))).to.eql([]);
  });

  it('keeps the password that a concurrent first deploy has generated', async () => {
    const slow = job('slow', pods(behaving('complete', { 'run-ms': 500 })));
    const chart = chartWith({ 'templates/login.yaml': GENERATED, 'templates/slow.yaml': slow });
    const reports = await Promise.all([deploy(chart), deploy(chart)]);
    expect(reports.map(({ actions }) => actions['Secret/login'])).to.have.members(['create', 'none']);
  });

  it('is an upgrade when it is taken over from Helm, and keeps its password and its pods', async () => {
    const chart = chartWith({
      'templates/login.yaml': GENERATED,
      'templates/facts.yaml': FACTS,
      'templates/web.yaml': deployment('web'),
    });
    await helm('install', 'mine', chart, '--namespace', stage.namespace, '--wait');
    const state = async () => [await password(), (await stage.list('v1', 'Pod')).map(({ metadata }) => metadata.uid)];
    const before = await state();
    await deploy(chart, '--release', 'mine', '--adopt');
    expect(await state()).to.eql(before);
    expect(await facts()).to.include({ release: `${stage.namespace}/mine`, isUpgrade: 'true' });
  });

  it('is an upgrade after a failed post-install hook, which then runs again', async () => {
    const after = (more) => job('after', annotated({ 'helm.sh/hook': 'post-install' }), more);
    const version = (more) => chartWith({ 'templates/facts.yaml': FACTS, 'templates/after.yaml': after(more) });
    exited(1, await stage.davit('deploy', ['-f', version(pods(behaving('fail')))]));
    expect((await deploy(version({}))).verdicts).to.include({ 'Job/after': 'ready' });
    expect((await facts()).isUpgrade).to.equal('true');
  });

  it('is an upgrade although all its objects are renamed', async () => {
    await deploy(chartWith({ 'templates/a.yaml': configMap('before') }));
    await deploy(chartWith({ 'templates/facts.yaml': FACTS }), '--allow-mass-prune');
    expect((await facts()).isUpgrade).to.equal('true');
  });

  it("does not wait for pods of a Service that selects none of its workloads, and can look up its own CRD's kind", async () => {
    const lookup = `{{ $_ := lookup "${stage.group}/v1" "Widget" .Release.Namespace "w" }}`;
    const chart = chartWith({
      'crds/crd.yaml': widgetCrd(stage.group),
      'templates/a.yaml': lookup + JSON.stringify(service('theirs')),
    });
    expect((await deploy(chart, '--cluster-wide', '--global-timeout', '5s')).verdicts).to.include({
      'Service/theirs': 'ready',
    });
  });

  it('is an install when it joins an existing release', async () => {
    await stage.deployed([configMap('base')]);
    await deploy(
      chartWith({ 'templates/facts.yaml': FACTS, 'templates/login.yaml': GENERATED }),
      ...inputOf([configMap('base')]),
    );
    expect((await facts()).isUpgrade).to.equal('false');
  });

  for (const folder of ['crds', 'templates']) {
    it(`installs a CRD in ${folder}/ with its instance in one run, and upgrades it`, async () => {
      const version = (key) =>
        chartWith({
          [`${folder}/crd.yaml`]: widgetCrd(stage.group, {}, annotated({ key })),
          'templates/w.yaml': widget(stage.group, 'w'),
        });
      expect((await deploy(version('one'), '--cluster-wide')).actions).to.include({ 'Widget/w': 'create' });
      await deploy(version('two'), '--cluster-wide');
      expect((await stage.get(widgetCrd(stage.group))).metadata.annotations.key).to.equal('two');
    });
  }

  it('sees the APIs of its own crds/ in the first install, as under Helm', async () => {
    const guarded = `{{ if .Capabilities.APIVersions.Has "${stage.group}/v1" }}${JSON.stringify(widget(stage.group, 'w'))}{{ end }}`;
    const chart = chartWith({ 'crds/crd.yaml': widgetCrd(stage.group), 'templates/w.yaml': guarded });
    expect((await deploy(chart, '--cluster-wide')).actions).to.include({ 'Widget/w': 'create' });
  });

  it('has an object of an unknown kind refused by its template', async () => {
    const chart = chartWith({ 'templates/w.yaml': widget(stage.group, 'w') });
    expect(exited(1, await stage.davit('deploy', ['-f', chart]))).to.include(
      `${chart}/templates/w.yaml: Widget/w: the server has no Widget`,
    );
  });

  it('fails, and generates no new password, if the lookup is forbidden', async () => {
    const chart = chartWith({ 'templates/login.yaml': GENERATED });
    await stage.create(secret('login', { password: 'planted-51c2' }));
    await stage.signInWith('view');
    expect(exited(1, await stage.davit('plan', ['-f', chart]))).to.include('forbidden');
  });

  it('has the Secrets that it looks up redacted', async () => {
    await stage.create(secret('theirs', { password: 'planted-51c2' }));
    const chart = chartWith({
      'templates/a.yaml': '{{ fail ((lookup "v1" "Secret" .Release.Namespace "theirs").data.password | b64dec) }}',
    });
    expect(exited(1, await stage.davit('deploy', ['-f', chart])))
      .to.include('[redacted]')
      .and.not.include('planted');
  });

  it('is rendered offline, with values as Helm reads them', async () => {
    const chart = chartWith({ 'templates/facts.yaml': FACTS });
    const valueFor = async (word) => (await rendered('-f', chart, '--bindings', word))[0].data.value;
    const file = (text) => `@${folderWith({ 'v.yaml': text })}/v.yaml`;
    const words = ['value=20240101', 'value=1.10', file('value: 0644'), file('value: yes'), 'value=null'];
    expect(await Promise.all(words.map(valueFor))).to.eql(['20240101', '1.10', '420', 'true', '']);
    expect((await rendered('-f', chart, '--namespace', 'a', '--release', 'b'))[0].data.release).to.equal('a/b');
  });

  it('can be a .tgz file, or be in a registry', async () => {
    const folder = folderWith({});
    await helm('package', chartWith({ 'templates/facts.yaml': FACTS }), '--destination', folder);
    const archive = join(folder, 'shop-1.0.0.tgz');
    expect((await rendered('-f', archive))[0].data.release).to.equal('default/shop');
    const registry = await startRegistry();
    try {
      await helm('push', archive, `oci://${registry.host}/charts`, '--plain-http');
      const env = { HOME: folder };
      exited(0, await stage.davit('deploy', ['-f', `oci://${registry.host}/charts/shop:1.0.0`], env));
      expect((await facts()).release).to.equal(`${stage.namespace}/shop`);
      expect(exited(1, await stage.davit('deploy', ['-f', `oci://${registry.host}/charts/shop`], env))).to.include(
        'NAME:VERSION',
      );
    } finally {
      await registry.stop();
    }
  });

  const brokenHelms = {
    'fails after some output': [
      'echo "--- {apiVersion: v1, kind: ConfigMap, metadata: {name: half}}"; echo its own words >&2; exit 3',
      'helm ended with exit code 3:',
    ],
    hangs: ['echo its own words >&2; exec sleep 30', 'helm did not finish within 1s'],
  };
  for (const [what, [script, message]] of Object.entries(brokenHelms)) {
    it(`writes nothing if helm ${what}, and never gives it a value as an argument`, async () => {
      const bin = folderWith({ helm: `#!/bin/sh\necho "$@" >&2; ${script}` });
      chmodSync(join(bin, 'helm'), 0o755);
      let output;
      const flags = ['-f', chartWith({}), '--bindings', 'value=planted', '--global-timeout', '1s'];
      const run = async () =>
        (output = exited(1, await stage.davit('deploy', flags, { PATH: `${bin}:${process.env.PATH}` })));
      expect(await stage.writesDuring(run)).to.eql([]);
      expect(output).to.include(message).and.include('its own words').and.not.include('planted');
    });
  }

  describe('and a kustomization', () => {
    const overlay = () =>
      join(
        folderWith({
          'base/kustomization.yaml': 'resources: [a.yaml]',
          'base/a.yaml': JSON.stringify(configMap('a')),
          'prod/kustomization.yaml': 'resources: [../base]\nnamePrefix: prod-',
        }),
        'prod',
      );
    /** Returns an environment whose PATH has only Node, and wrappers of these programs. */
    function withOnly(...programs) {
      const bin = folderWith({});
      symlinkSync(process.execPath, join(bin, 'node'));
      for (const path of programs)
        writeFileSync(join(bin, basename(path)), `#!/bin/sh\nPATH='${process.env.PATH}' exec '${path}' "$@"`, {
          mode: 0o755,
        });
      return { PATH: bin };
    }

    it('is built by kustomize, or else by kubectl', async () => {
      expect((await deploy(overlay())).actions).to.eql({ 'ConfigMap/prod-a': 'create' });
      const result = await davit(['render', '-f', overlay()], {
        env: withOnly(stage.sandbox.kubectl),
      });
      expect(result.stdout).to.include('name: prod-a');
    });

    it('name the program that is missing', async () => {
      const env = withOnly();
      expect(exited(1, await davit(['render', '-f', overlay()], { env }))).to.include('needs kustomize or kubectl');
      expect(exited(1, await davit(['render', '-f', chartWith({})], { env }))).to.include('needs helm');
    });

    it('are refused inside a folder that -f names', async () => {
      expect(exited(1, await davit(['render', '-f', dirname(overlay())]))).to.include('only if -f names its folder');
    });
  });
});
